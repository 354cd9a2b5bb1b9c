package history

import (
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OwnerKeys gives what an object is found under: its controller's UID, and for a ReplicaSet's Pod
// "namespace/name" of the Deployment, since few operators watch the ReplicaSets between.
func OwnerKeys(obj client.Object) []string {
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil {
		return nil
	}
	if hash := strings.LastIndexByte(owner.Name, '-'); owner.Kind == "ReplicaSet" && hash > 0 {
		return []string{string(owner.UID), obj.GetNamespace() + "/" + owner.Name[:hash]}
	}
	return []string{string(owner.UID)}
}

// Watched gives the feed that follows whole objects of a kind, or nil.
func (h *History) Watched(kind schema.GroupKind) *Feed {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if i := slices.IndexFunc(h.byKind[kind], (*Feed).isWatched); i >= 0 {
		return h.byKind[kind][i]
	}
	return nil
}

func (f *Feed) isWatched() bool { return !f.MetadataOnly && f.watched.Load() }

// Current gives the newest version of an object, or nil. visible is false where its kind is not watched.
func (h *History) Current(kind schema.GroupKind, key types.NamespacedName) (_ client.Object, visible bool) {
	if feed := h.Watched(kind); feed != nil {
		return feed.find(key), true
	}
	return nil, false
}

// Owned gives the objects of a kind that are found under one of OwnerKeys. It may lag a little.
func (h *History) Owned(kind schema.GroupKind, owner string) (owned []client.Object) {
	if feed := h.Watched(kind); feed != nil {
		for _, s := range *feed.stores.Load() {
			for _, key := range s.owned(owner, feed.events.Load()) {
				if obj := s.at(key, ""); obj != nil {
					owned = append(owned, obj)
				}
			}
		}
	}
	return owned
}

// Synced reports whether every informer of a kind has listed, and there is one.
func (h *History) Synced(kind schema.GroupKind) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.byKind[kind]) > 0 && !slices.ContainsFunc(h.byKind[kind], func(f *Feed) bool {
		hasListed := f.HasListed.Load()
		return hasListed != nil && !(*hasListed)()
	})
}

// Kinds lists those that have a feed.
func (h *History) Kinds() []schema.GroupKind {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.kinds
}

// ownerIndex is built only while a rollout asks. An index in the informer would cost every event.
type ownerIndex struct {
	mu   sync.Mutex
	keys map[string][]types.NamespacedName
	// events is the feed's count when it was built, and rested when it may be built again.
	events       int64
	rested, used time.Time
	// unsure is true where the store may have lacked the last events, which are counted before it gets them.
	unsure bool
}

// restFactor keeps the building of an index to a hundredth of one core.
const restFactor = 100

func (s *informerStore) owned(owner string, events int64) []types.NamespacedName {
	x := &s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.used = time.Now(); x.keys == nil || (x.events != events || x.unsure) && x.used.After(x.rested) {
		x.keys = map[string][]types.NamespacedName{}
		for _, item := range s.List() {
			if obj, ok := item.(client.Object); ok {
				for _, key := range OwnerKeys(obj) {
					x.keys[key] = append(x.keys[key], client.ObjectKeyFromObject(obj))
				}
			}
		}
		x.unsure = x.events != events
		x.events, x.rested = events, time.Now().Add(restFactor*time.Since(x.used))
	}
	return x.keys[owner]
}

func (s *informerStore) expire(cutoff time.Time) {
	s.index.mu.Lock()
	defer s.index.mu.Unlock()
	if s.index.used.Before(cutoff) {
		s.index.keys = nil
	}
}
