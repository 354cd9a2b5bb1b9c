package middleware

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconciletrace/reconciletrace/model"
)

// tracedCache records the reads that go straight to the cache.
type tracedCache struct {
	cache.Cache
	reader reader
}

// wrapCache returns a manager.LeaderElectionRunnable where c is one.
func (in *instance) wrapCache(c cache.Cache, scheme *runtime.Scheme) cache.Cache {
	wrapped := &tracedCache{c, reader{in, c, scheme}}
	if runnable, ok := c.(manager.LeaderElectionRunnable); ok {
		return &electingCache{wrapped, runnable}
	}
	return wrapped
}

type electingCache struct {
	*tracedCache
	manager.LeaderElectionRunnable
}

// Unwrap returns the cache beneath.
func (c *tracedCache) Unwrap() cache.Cache { return c.Cache }

// kinds is a set that any goroutine may use.
type kinds struct{ set sync.Map }

func (k *kinds) has(kind schema.GroupKind) bool {
	_, found := k.set.Load(kind)
	return found
}

// GetInformer is how a controller starts each watch. It returns only once that has listed, so this is
// the one sign that a controller is waiting.
func (c *tracedCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	gvk, _ := apiutil.GVKForObject(obj, c.reader.scheme) // The cache reports a kind that the scheme lacks.
	c.reader.asked.set.Store(gvk.GroupKind(), true)
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if meta.IsNoMatchError(err) {
		c.reader.rec.WatchFailed(gvk.GroupKind(), model.Failure{Reason: "NoKindMatch"}, false, true)
	}
	return informer, err
}

func (c *tracedCache) RemoveInformer(ctx context.Context, obj client.Object) error {
	gvk, _ := apiutil.GVKForObject(obj, c.reader.scheme) // As above.
	c.reader.removed.set.Store(gvk.GroupKind(), true)
	return c.Cache.RemoveInformer(ctx, obj)
}

func (c *tracedCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

func (c *tracedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}
