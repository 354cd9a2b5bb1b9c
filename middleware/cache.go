package middleware

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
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

func (c *tracedCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

func (c *tracedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}
