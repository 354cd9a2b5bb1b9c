package history

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Feed is one kind in one Go representation: the stores that hold its current objects, one for each
// watched namespace, and the versions that arrived lately.
type Feed struct {
	GVK          schema.GroupVersionKind
	MetadataOnly bool
	Opened       time.Time
	// Declared is set once a controller or an index has asked for this watch.
	Declared atomic.Bool
	// Announced is set once the read that started this watch has been recorded.
	Announced atomic.Bool
	// Failure is the API's reason for the latest failed list or watch.
	Failure atomic.Pointer[string]

	goType reflect.Type
	stores atomic.Pointer[[]Store]

	mu sync.Mutex
	recent
}

// Store is where an informer keeps its objects.
type Store struct {
	toolscache.Indexer
	// Transformed is true where the operator has a transform of its own.
	Transformed bool
}

func newFeed(gvk schema.GroupVersionKind, goType reflect.Type, metadataOnly bool) *Feed {
	feed := &Feed{GVK: gvk, MetadataOnly: metadataOnly, Opened: time.Now(), goType: goType}
	feed.stores.Store(new([]Store))
	return feed
}

// AddStore adds an informer's store.
func (f *Feed) AddStore(store Store) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stores := append(slices.Clone(*f.stores.Load()), store)
	f.stores.Store(&stores)
}

// RemoveStore lets go of the store of an informer that has stopped.
func (f *Feed) RemoveStore(indexer toolscache.Indexer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	stores := slices.DeleteFunc(slices.Clone(*f.stores.Load()), func(s Store) bool { return s.Indexer == indexer })
	f.stores.Store(&stores)
}

func (f *Feed) find(key types.NamespacedName) client.Object {
	name := toolscache.NamespacedNameAsObjectName(key).String()
	for _, store := range *f.stores.Load() {
		item, _, _ := store.GetByKey(name) // An in-memory store never fails.
		if obj, ok := item.(client.Object); ok {
			return obj
		}
	}
	return nil
}

// Current returns the version that a cached read would see now.
func (f *Feed) Current(key types.NamespacedName) Version {
	obj := f.find(key)
	if obj == nil {
		return Version{}
	}
	return f.annotate(Version{Object: obj, lender: f})
}

func (f *Feed) transformed() bool {
	return slices.ContainsFunc(*f.stores.Load(), func(s Store) bool { return s.Transformed })
}

// annotate restores the managedFields that a transform may have stripped from a cached version.
func (f *Feed) annotate(v Version) Version {
	v.Transformed = f.transformed()
	if v.Transformed && v.Known() {
		v.Fields = f.Arrival(v.Object.GetUID(), v.ResourceVersion()).Fields
	}
	return v
}

// Len counts the objects held.
func (f *Feed) Len() (n int) {
	for _, store := range *f.stores.Load() {
		n += len(store.ListKeys())
	}
	return n
}
