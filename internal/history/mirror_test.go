package history

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

type encodedPod struct{ *corev1.Pod }

func (encodedPod) Size() int { return 1 }

func encoded(name string, version int, owner string) Encoded {
	obj := pod(name, version)
	if obj.SetGroupVersionKind(podKind); owner != "" {
		obj.OwnerReferences = []metav1.OwnerReference{{Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	return encodedPod{obj}
}

func TestMirrorIsBounded(t *testing.T) {
	m := NewMirror(new(History), 100, 10)
	for i := range 10000 {
		m.Add(encoded(fmt.Sprint(i/10), i, ""), false, "", epoch)
	}
	if m.newest.Len() != 100 || len(m.byUID) != 100 || m.replaced.Len() != 10 {
		t.Errorf("holds %d newest, %d UIDs and %d replaced", m.newest.Len(), len(m.byUID), m.replaced.Len())
	}
}

func TestMirrorTakesVersionsInAnyOrder(t *testing.T) {
	m := NewMirror(new(History), 100, 100)
	at := func(version string) Encoded { return m.At(podKind, false, types.NamespacedName{Name: "a"}, version) }
	m.Add(encoded("a", 10, ""), false, "", epoch)
	m.Add(encoded("a", 9, ""), false, watch.Modified, epoch)
	if at("").GetResourceVersion() != "10" || at("9") == nil || at("8") != nil {
		t.Error("a late version was lost or taken for the newest")
	}
	m.Add(encoded("a", 11, ""), false, watch.Deleted, epoch)
	m.Add(encoded("a", 10, ""), false, "", epoch)
	if at("") != nil {
		t.Error("a late version brought a deleted object back")
	}
}

func TestMirrorGivesItsFeedTheReplacedVersions(t *testing.T) {
	h := new(History)
	m := NewMirror(h, 100, 100)
	for version := range 3 {
		m.Add(encoded("a", version+1, ""), false, watch.Modified, epoch)
	}
	h.Expire(epoch.Add(time.Hour))
	if replaced, _ := h.Best(podKind, nil).Replaced("a", "3"); replaced.ResourceVersion() != "2" {
		t.Errorf("3 replaced %q, want 2", replaced.ResourceVersion())
	}
}

func TestTopOwner(t *testing.T) {
	m := NewMirror(new(History), 100, 100)
	m.Add(encoded("set", 1, "unseen"), false, "", epoch)
	if top := m.TopOwner(encoded("pod", 2, "set")); top.Key.Name != "unseen" {
		t.Errorf("got %s", top.Key)
	}
	m.Add(encoded("unseen", 3, "set"), false, "", epoch)
	if top := m.TopOwner(encoded("pod", 2, "set")); top.Key.Name == "pod" {
		t.Error("a ring of owners was not entered")
	}
}
