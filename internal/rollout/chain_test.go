package rollout

import (
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/model"
)

// cluster holds objects whose UID is their name, and watches every kind.
type cluster struct {
	objects []*unstructured.Unstructured
	version int
}

func (c *cluster) put(kind, name, owner, body string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(body), &obj.Object); err != nil {
		panic(err)
	}
	gvk, _ := kschema.ParseKindArg(kind)
	c.version++
	obj.SetGroupVersionKind(*gvk)
	obj.SetName(name)
	obj.SetUID(types.UID(name))
	obj.SetGeneration(1)
	obj.SetResourceVersion(strconv.Itoa(c.version))
	obj.SetOwnerReferences([]metav1.OwnerReference{{Name: owner, UID: types.UID(owner), Kind: "ReplicaSet", Controller: new(true)}})
	c.objects = append(slices.DeleteFunc(c.objects, func(o *unstructured.Unstructured) bool { return o.GetName() == name }), obj)
	return obj
}

func (c *cluster) Current(kind kschema.GroupKind, key types.NamespacedName) (client.Object, bool) {
	for _, obj := range c.objects {
		if obj.GroupVersionKind().GroupKind() == kind && obj.GetName() == key.Name {
			return obj, true
		}
	}
	return nil, true
}

func (c *cluster) Owned(kind kschema.GroupKind, owner string) (owned []client.Object) {
	for _, obj := range c.objects {
		if obj.GroupVersionKind().GroupKind() == kind && slices.Contains(history.OwnerKeys(obj), owner) {
			owned = append(owned, obj)
		}
	}
	return owned
}

func (c *cluster) Kinds() (kinds []kschema.GroupKind) {
	for _, obj := range c.objects {
		if kind := obj.GroupVersionKind().GroupKind(); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

const (
	notReady = `status: {conditions: [{type: Ready, status: "False"}]}`
	starting = `status: {phase: Running, conditions: [{type: Ready, status: "False"}]}`
	ready    = `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`
	crashing = `status: {phase: Running, conditions: [{type: Ready}], containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}`
)

func TestChains(t *testing.T) {
	for want, build := range map[string]func(*cluster){
		"Queue top (Ready is False) → Pod b (CrashLoopBackOff)": func(c *cluster) {
			c.put("Pod.v1.", "a", "top", starting)
			c.put("Pod.v1.", "b", "top", crashing)
		},
		"Queue top (Ready is False) → Deployment web (0 of 1 available) → Pod new (Running, not ready)": func(c *cluster) {
			c.put("Deployment.v1.apps", "web", "top", `status: {observedGeneration: 1, updatedReplicas: 1, conditions: [{type: Progressing, message: 'ReplicaSet "web-2" is progressing.'}]}`)
			c.put("Pod.v1.", "broken", "web-1", crashing)
			c.put("Pod.v1.", "new", "web-2", starting)
		},
		"Queue top (Ready is False) → Pod a (not scheduled) → PersistentVolumeClaim data (Pending, with no storage class)": func(c *cluster) {
			c.put("Pod.v1.", "a", "top", "spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}\n"+`status: {phase: Pending, conditions: [{type: PodScheduled, status: "False"}]}`)
			c.put("PersistentVolumeClaim.v1.", "data", "", "status: {phase: Pending}")
		},
		"Queue top (Ready is False) → Queue cycle (Ready is False)": func(c *cluster) { c.put("Queue.v1.example.com", "cycle", "top", notReady) },
	} {
		c := &cluster{}
		top := c.put("Queue.v1.example.com", "top", "cycle", notReady)
		build(c)
		if got := words.Chain((&Config{Cluster: c}).Below(object.Identify(top.GroupVersionKind().GroupKind(), top))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// createPod is a reconcile that makes a child, which takes its time.
func (b *bench) createPod(end float64) {
	pod := b.cluster.put("Pod.v1.", "p", "w", starting)
	var work Work
	work.AddCall(&model.Call{Verb: model.Create, Object: new(object.Identify(podKind, pod)), Outcome: model.Applied, Notes: &model.CallNotes{}}, pod, at(end))
	work.Return(model.Done, 0)
	b.Reconciled(work, Own{}, slices.Values([]Seen{}), at(end))
}

func TestWaitingForAChild(t *testing.T) {
	for name, tc := range map[string]struct {
		play func(*bench)
		want []string
	}{
		"it is one trace until the child is ready, however late": {func(b *bench) {
			b.tick(2, 899, Queue{})
			b.cluster.put("Pod.v1.", "p", "w", ready)
			b.tick(900, 999, Queue{})
		}, []string{"wait Pod from 1s to 15m0s", "converged at 15m0s"}},
		"a newer generation supersedes it": {func(b *bench) {
			b.tick(2, 5, Queue{})
			b.Arrive(at(6), NewGeneration)
		}, []string{"wait Pod from 1s to 6s", "superseded at 6s: child not ready"}},
		"a child that is ready by the next edit has finished it": {func(b *bench) {
			b.cluster.put("Pod.v1.", "p", "w", ready)
			b.Arrive(at(6), NewGeneration)
		}, []string{"converged at 6s"}},
		"a child that fails for good fails it": {func(b *bench) {
			b.tick(2, 5, Queue{})
			b.cluster.put("Pod.v1.", "p", "w", "status: {phase: Failed}")
			b.tick(6, 9, Queue{})
		}, []string{"wait Pod from 1s to 6s", "failed at 6s: child not ready"}},
	} {
		b := newBench(false)
		b.createPod(1)
		if tc.play(b); !slices.Equal(b.ended, tc.want) {
			t.Errorf("%s: got %q, want %q", name, b.ended, tc.want)
		}
	}
}

func TestAFailureIsReportedOnceItHasLasted(t *testing.T) {
	b := newBench(false)
	b.createPod(1)
	b.tick(2, 99, Queue{})
	b.cluster.put("Pod.v1.", "p", "w", crashing)
	b.tick(100, 114, Queue{})
	if last := b.reports[len(b.reports)-1].Standing; last.Failing < 10*time.Second || last.Next != model.NextNothing || len(b.reports) > 15 {
		t.Errorf("%d reports, the last %+v", len(b.reports), last)
	}
}
