package proxy

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/wire"
)

func object(name string, resourceVersion int, owner string) *wire.Object {
	obj := &wire.Object{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: fmt.Sprint(resourceVersion)}}
	if owner != "" {
		obj.OwnerReferences = []metav1.OwnerReference{{Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	return obj
}

func TestStoreIsBounded(t *testing.T) {
	size := object("", 0, "").Size()
	s := newStore(100*size, 10*size)
	for i := range 10000 {
		s.add(object(fmt.Sprint(i/10), i, ""), false)
	}
	if s.newest.Len() != 100 || len(s.byUID) != 100 || s.replaced.Len() != 10 {
		t.Errorf("holds %d newest, %d UIDs and %d replaced", s.newest.Len(), len(s.byUID), s.replaced.Len())
	}
}

func TestStoreTakesVersionsInAnyOrder(t *testing.T) {
	s := newStore(newestBudget, replacedBudget)
	key := keyOf(s.add(object("a", 10, ""), false))
	s.add(object("a", 9, ""), false)
	if s.current(key).ResourceVersion != "10" || s.at(key, "9") == nil || s.at(key, "8") != nil {
		t.Error("a late version was lost or taken for the newest")
	}
	s.add(object("a", 11, ""), true)
	s.add(object("a", 10, ""), false)
	if s.current(key) != nil {
		t.Error("a late version brought a deleted object back")
	}
}

func TestTopOwner(t *testing.T) {
	s := newStore(newestBudget, replacedBudget)
	s.add(object("set", 1, "unseen"), false)
	if top := s.topOwner(object("pod", 2, "set")); top.Name != "unseen" {
		t.Errorf("got %s", top.Name)
	}
	s.add(object("unseen", 3, "set"), false)
	if top := s.topOwner(object("pod", 2, "set")); top.Name == "pod" {
		t.Error("a ring of owners was not entered")
	}
}
