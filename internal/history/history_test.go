package history

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var epoch = time.Unix(1e9, 0)

func pod(uid string, version int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: uid, UID: types.UID(uid), ResourceVersion: strconv.Itoa(version)}}
}

func newPodFeed() (*History, *Feed) {
	h := new(History)
	return h, h.Open(corev1.SchemeGroupVersion.WithKind("Pod"), &corev1.Pod{})
}

func TestVersionsAroundAWrite(t *testing.T) {
	_, feed := newPodFeed()
	feed.Follow("a")
	for _, version := range []int{8, 9, 10, 9} { // A relist brings 9 again.
		feed.Observe(pod("a", version), nil, epoch)
	}
	answered := epoch
	if _, arrived := feed.Replaced("a", "11"); arrived {
		t.Error("version 11 arrived before it was observed")
	}
	feed.Observe(pod("a", 11), nil, answered.Add(time.Millisecond))
	if replaced, _ := feed.Replaced("a", "11"); replaced.ResourceVersion() != "10" {
		t.Errorf("11 replaced %q, want 10", replaced.ResourceVersion())
	}
	for base, want := range map[string]string{"8": "10", "10": "11", "11": ""} {
		if winner, _ := feed.Winner("a", base, answered); winner.ResourceVersion() != want {
			t.Errorf("winner over %s = %q, want %q", base, winner.ResourceVersion(), want)
		}
	}
	if feed.Unfollow("a"); feed.Arrival("a", "10").Known() || !feed.Arrival("a", "11").Known() {
		t.Error("with no write in flight, only the current version should be kept")
	}
}

func TestMemoryIsBounded(t *testing.T) {
	h, feed := newPodFeed()
	fields := []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}
	for version := range 50_000 {
		feed.Observe(pod(strconv.Itoa(version/10), version), fields, epoch)
	}
	h.Expire(epoch.Add(time.Second))
	objects := 0
	for chain := range feed.arrivals.values() {
		objects++
		if len(chain) > recentVersions || chain[len(chain)-1].Known() || chain[0].Fields != nil {
			t.Fatalf("after expiry an object has %+v", chain)
		}
	}
	if objects > 2*recentObjects {
		t.Errorf("%d objects are remembered", objects)
	}
	if feed.Arrival("4999", "49999").Fields == nil {
		t.Error("the current version lost its managedFields")
	}
}

func TestOneVersionHandedOutWholeAndTransformed(t *testing.T) {
	pins, cached, live := new(Bases), pod("a", 1), pod("a", 1)
	pins.Add(cached, Version{Object: pod("a", 1), Transformed: true})
	pins.Add(live, Copy(live))
	if base, certain := pins.Base(cached); !certain || !base.Transformed {
		t.Errorf("base of the cached object = %+v, %v", base, certain)
	}
	if _, certain := pins.Base(cached.DeepCopy()); certain {
		t.Error("a copy could have come from either, yet its base is certain")
	}
}

func TestCopySinceSharesNothingWithTheOriginal(t *testing.T) {
	base := pod("a", 1)
	base.Spec.Containers = []corev1.Container{{Name: "db"}}
	answer := base.DeepCopy()
	answer.Labels, answer.Status.Conditions = map[string]string{"a": "b"}, []corev1.PodCondition{{Type: "Ready"}}
	want := answer.DeepCopy()

	kept := CopySince(base, answer, true, false)
	answer.Labels["a"], answer.Spec.Containers[0].Name, answer.Status.Conditions[0].Type = "x", "x", "x"
	if !reflect.DeepEqual(kept.Object, want) {
		t.Errorf("kept %+v", kept.Object)
	}
}
