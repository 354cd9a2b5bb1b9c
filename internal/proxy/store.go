package proxy

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/wire"
)

// The bytes that the newest versions of objects, and the versions that those replaced, may occupy.
// Past that, what was least lately used is forgotten.
const (
	newestBudget   = 128 << 20
	replacedBudget = 32 << 20
)

type objectKey struct {
	gvk kschema.GroupVersionKind
	types.NamespacedName
	metadataOnly bool
}

func keyOf(obj *wire.Object) objectKey {
	return objectKey{obj.GroupVersionKind(), types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name}, obj.MetadataOnly}
}

type versionKey struct {
	objectKey
	resourceVersion string
}

// A version is an object as the client was last shown it.
type version struct {
	*wire.Object
	deleted bool
	// editedAt is when its generation was seen to change, if it was.
	editedAt time.Time
}

// store remembers the versions that have passed, because a write is judged against what its client read.
type store struct {
	mu       sync.Mutex
	newest   *history.Budget[objectKey, version]
	replaced *history.Budget[versionKey, version]
	byUID    map[types.UID]objectKey
}

func newStore(newestBytes, replacedBytes int) *store {
	s := &store{byUID: map[types.UID]objectKey{}, replaced: history.NewBudget[versionKey, version](replacedBytes, nil)}
	s.newest = history.NewBudget[objectKey](newestBytes, func(v version) {
		if s.byUID[v.UID] == keyOf(v.Object) {
			delete(s.byUID, v.UID)
		}
	})
	return s
}

// add returns the object to use from now on: obj, or the same version as it was seen before.
func (s *store) add(obj *wire.Object, deleted bool) *wire.Object {
	key, next := keyOf(obj), version{Object: obj, deleted: deleted}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.newest.Get(key)
	switch {
	case !known:
	case last.ResourceVersion == obj.ResourceVersion && !deleted:
		return last.Object
	case history.Older(obj.ResourceVersion, last.ResourceVersion): // A watch lags behind a write's answer.
		if earlier, ok := s.replaced.Get(versionKey{key, obj.ResourceVersion}); ok {
			return earlier.Object
		}
		s.replaced.Put(versionKey{key, obj.ResourceVersion}, next, obj.Size())
		return obj
	default:
		s.replaced.Put(versionKey{key, last.ResourceVersion}, last, last.Size())
		if next.editedAt = last.editedAt; last.Generation != obj.Generation {
			next.editedAt = time.Now()
		}
	}
	s.newest.Put(key, next, obj.Size())
	s.byUID[obj.UID] = key
	return obj
}

// current gives nil for an object that is deleted or unknown.
func (s *store) current(key objectKey) *wire.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, _ := s.newest.Get(key); !v.deleted {
		return v.Object
	}
	return nil
}

func (s *store) at(key objectKey, resourceVersion string) *wire.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, ok := s.newest.Get(key); ok && v.ResourceVersion == resourceVersion {
		return v.Object
	}
	v, _ := s.replaced.Get(versionKey{key, resourceVersion})
	return v.Object
}

func (s *store) withUID(uid types.UID) (version, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest.Get(s.byUID[uid])
}

// maxOwners ends a walk round objects that own each other.
const maxOwners = 16

// topOwner follows controller references from obj. An owner that has not passed is the last, and
// has only what the reference says.
func (s *store) topOwner(obj *wire.Object) version {
	top, known := s.withUID(obj.UID)
	if !known {
		top = version{Object: obj}
	}
	for range maxOwners {
		ref := metav1.GetControllerOfNoCopy(&top.ObjectMeta)
		if ref == nil {
			break
		}
		owner, known := s.withUID(ref.UID)
		if !known {
			owner.Object = &wire.Object{
				TypeMeta:   metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
				ObjectMeta: metav1.ObjectMeta{Namespace: top.Namespace, Name: ref.Name, UID: ref.UID},
			}
		}
		top = owner
	}
	return top
}
