package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Encoded is an object that is kept as it travelled, and knows its size.
type Encoded interface {
	client.Object
	Size() int
}

// Mirror stands in for the informers of a client that is watched from outside: it holds the objects
// that the client has been shown, and gives the History its feeds. It also keeps replaced versions,
// since a write is seen only once it has been answered.
type Mirror struct {
	history *History

	mu       sync.Mutex
	feeds    map[form]*Feed
	newest   *Budget[mirrorKey, shown]
	replaced *Budget[replacedKey, Encoded]
	byUID    map[types.UID]mirrorKey
	byOwner  map[ownedKey]map[types.NamespacedName]bool
}

type ownedKey struct {
	form
	owner string
}

// form is a kind, whole or as metadata alone.
type form struct {
	gvk          kschema.GroupVersionKind
	metadataOnly bool
}

type mirrorKey struct {
	form
	types.NamespacedName
}

type replacedKey struct {
	mirrorKey
	resourceVersion string
}

// shown is an object as the client last saw it.
type shown struct {
	Encoded
	key     mirrorKey
	deleted bool
	// editedAt is when its generation was seen to change, if it was.
	editedAt time.Time
}

// NewMirror bounds the bytes of the newest versions, and of those that they replaced. Past that, what
// was least lately used is forgotten.
func NewMirror(h *History, newestBytes, replacedBytes int) *Mirror {
	m := &Mirror{history: h, feeds: map[form]*Feed{}, byUID: map[types.UID]mirrorKey{}, byOwner: map[ownedKey]map[types.NamespacedName]bool{}}
	m.replaced = NewBudget[replacedKey, Encoded](replacedBytes, nil)
	m.newest = NewBudget[mirrorKey](newestBytes, func(s shown) {
		if m.byUID[s.GetUID()] == s.key {
			delete(m.byUID, s.GetUID())
		}
		for _, owner := range OwnerKeys(s) {
			under := ownedKey{s.key.form, owner}
			if delete(m.byOwner[under], s.key.NamespacedName); len(m.byOwner[under]) == 0 {
				delete(m.byOwner, under)
			}
		}
	})
	return m
}

// Add notes an object of a watch event, or with no event of an answer. It returns the object to use
// from now on: obj, or the same version as it was seen before.
func (m *Mirror) Add(obj Encoded, metadataOnly bool, event watch.EventType, now time.Time) Encoded {
	key := mirrorKey{form{obj.GetObjectKind().GroupVersionKind(), metadataOnly}, client.ObjectKeyFromObject(obj)}
	obj, feed := m.store(shown{Encoded: obj, key: key, deleted: event == watch.Deleted}, now)
	if event != "" {
		feed.watched.Store(true)
		feed.Observe(obj, nil, now)
	}
	return obj
}

func (m *Mirror) store(next shown, now time.Time) (Encoded, *Feed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, version, feed := next.key, next.GetResourceVersion(), m.feed(next)
	last, known := m.newest.Get(key)
	switch {
	case !known:
	case last.GetResourceVersion() == version && !next.deleted:
		return last.Encoded, feed
	case Older(version, last.GetResourceVersion()): // A watch lags behind a write's answer.
		if earlier, ok := m.replaced.Get(replacedKey{key, version}); ok {
			return earlier, feed
		}
		m.replaced.Put(replacedKey{key, version}, next.Encoded, next.Size())
		return next.Encoded, feed
	default:
		m.replaced.Put(replacedKey{key, last.GetResourceVersion()}, last.Encoded, last.Size())
		if next.editedAt = last.editedAt; last.GetGeneration() != next.GetGeneration() {
			next.editedAt = now
		}
	}
	m.newest.Put(key, next, next.Size())
	m.byUID[next.GetUID()] = key
	for _, owner := range OwnerKeys(next) {
		if under := (ownedKey{key.form, owner}); m.byOwner[under] == nil {
			m.byOwner[under] = map[types.NamespacedName]bool{key.NamespacedName: true}
		} else {
			m.byOwner[under][key.NamespacedName] = true
		}
	}
	return next.Encoded, feed
}

func (m *Mirror) feed(s shown) *Feed {
	if m.feeds[s.key.form] == nil {
		var example client.Object = s.Encoded
		if s.key.metadataOnly {
			example = &metav1.PartialObjectMetadata{}
		}
		m.feeds[s.key.form] = m.history.Open(s.key.gvk, example)
		m.feeds[s.key.form].addStore(mirrorStore{m, s.key.form})
	}
	return m.feeds[s.key.form]
}

// At returns one version of an object, or the current one where resourceVersion is empty. It gives
// nil for one that is deleted or unknown.
func (m *Mirror) At(gvk kschema.GroupVersionKind, metadataOnly bool, name types.NamespacedName, resourceVersion string) Encoded {
	key := mirrorKey{form{gvk, metadataOnly}, name}
	m.mu.Lock()
	defer m.mu.Unlock()
	if s, known := m.newest.Get(key); known && (resourceVersion == "" && !s.deleted || resourceVersion == s.GetResourceVersion()) {
		return s.Encoded
	}
	replaced, _ := m.replaced.Get(replacedKey{key, resourceVersion})
	return replaced
}

// mirrorStore is one form's part of a Mirror.
type mirrorStore struct {
	mirror *Mirror
	form
}

func (s mirrorStore) at(key types.NamespacedName, resourceVersion string) client.Object {
	return s.mirror.At(s.gvk, s.metadataOnly, key, resourceVersion)
}

func (s mirrorStore) len() int { return 0 } // Only an informer's start asks.

func (s mirrorStore) owned(owner string, _ int64) []types.NamespacedName {
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	return slices.Collect(maps.Keys(s.mirror.byOwner[ownedKey{s.form, owner}]))
}

func (mirrorStore) expire(time.Time) {}

// Watching notes that the client has opened a watch, which may bring no event for a long time.
func (m *Mirror) Watching(gvk kschema.GroupVersionKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if feed := m.feeds[form{gvk, false}]; feed != nil {
		feed.watched.Store(true)
	}
}

func (m *Mirror) withUID(uid types.UID) (shown, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newest.Get(m.byUID[uid])
}

// Owner is the object at the top of a chain of controller references.
type Owner struct {
	Kind       kschema.GroupKind
	Key        types.NamespacedName
	UID        types.UID
	Generation int64
	// EditedAt is when that generation was first seen, if it was seen to change.
	EditedAt time.Time
}

// maxOwners ends a walk round objects that own each other.
const maxOwners = 16

// TopOwner follows controller references from obj. An owner that has not passed is the last, and
// has only what the reference says.
func (m *Mirror) TopOwner(obj Encoded) Owner {
	top, known := m.withUID(obj.GetUID())
	if !known {
		top = shown{Encoded: obj}
	}
	for range maxOwners {
		ref := metav1.GetControllerOfNoCopy(top)
		if ref == nil {
			break
		}
		owner, known := m.withUID(ref.UID)
		if !known {
			kind := kschema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
			return Owner{Kind: kind, Key: types.NamespacedName{Namespace: top.GetNamespace(), Name: ref.Name}, UID: ref.UID}
		}
		top = owner
	}
	return Owner{top.GetObjectKind().GroupVersionKind().GroupKind(), client.ObjectKeyFromObject(top), top.GetUID(), top.GetGeneration(), top.editedAt}
}
