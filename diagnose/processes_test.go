package diagnose_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/model"
)

func idle[T client.Object](context.Context, T) (ctrl.Result, error) { return done(nil) }

func TestNotWatching(t *testing.T) {
	t.Parallel()
	faulty(t, "not-watching", "no RBAC on an owned kind", func(l *lab) {
		l.restrict(readVerbs, "configmaps")
		control(l, &corev1.ConfigMap{}, idle, owns(&appsv1.StatefulSet{}))
		l.start(l.configMap("c"))
		l.awaitRecorded("cannot watch")
	}, "controller configmap", "cannot start", `{apiGroups: ["apps"], resources: ["statefulsets"], verbs: ["get", "list", "watch"]}`)
	faulty(t, "not-watching", "no CRD", func(l *lab) {
		control(l, l.widget(), idle, owns(l.custom("Absent", "")))
		l.start(l.widget())
		l.awaitRecorded("cannot watch")
	}, "install the CRD of Absent")
	faulty(t, "not-watching", "an object that the Go type cannot hold", func(l *lab) {
		control(l, &Gadget{}, idle)
		l.start(set(l.custom("Gadget", "g"), "spec.channel", int64(1)))
		l.awaitRecorded("cannot watch")
	}, "does not fit the operator's Go type")
	watching := func(l *lab) {
		l.restrict(readVerbs, "configmaps")
		control(l, &corev1.ConfigMap{}, idle)
		l.start(l.configMap("c"))
		l.settle()
	}
	faulty(t, "not-watching", "the role is deleted", func(l *lab) {
		watching(l)
		l.must(l.rival.DeleteAllOf(l.Context(), &rbacv1.Role{}, client.InNamespace(l.namespace)))
		l.until(func() bool {
			l.breakWatches()
			text, _ := os.ReadFile(l.file)
			return bytes.Count(text, []byte(`"name":"cannot watch`)) >= 3
		})
	}, "The cache is stale", "403 Forbidden")
	healthy(t, "watches break", func(l *lab) {
		watching(l)
		l.breakWatches()
		l.create(l.configMap("d"))
		l.reconciles(1)
	})
}

func TestNoControllerRan(t *testing.T) {
	l := record(t, func(l *lab) {
		l.elect = true
		l.create(&coordinationv1.Lease{ObjectMeta: l.meta("leader"), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("other"), LeaseDurationSeconds: new(int32(600))}})
		control(l, l.widget(), idle)
		l.start(l.widget())
		l.awaitRecorded("start tracing")
	})
	report := diagnose.Run(l.recording, l.options)
	if wantPhrases(t, render(t, report), "no controller ran", "a standby for lease"); !report.Empty() {
		t.Error("it passes for a healthy operator")
	}
}

func TestADeathIsNoted(t *testing.T) {
	var s sketch
	s.reconcile("db")
	s.now = s.now.Add(15 * time.Second)
	later := s.reconcile("db")
	later.Process, later.Seq = &model.Process{ID: "later"}, 1
	wantPhrases(t, render(t, diagnose.Run(s.recording(), diagnose.Options{})), "died without shutting down", "none ran for up to 15s")
}

func TestTwoLeaders(t *testing.T) {
	t.Parallel()
	// replica starts a process that makes a child for the named Widget every so often.
	replica := func(l *lab, name string) (stop func()) {
		l.mgr = nil
		c := l.manager().GetClient()
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if w.GetName() != name {
				return done(nil)
			}
			return poll(c.Create(ctx, owned(w, &corev1.ConfigMap{ObjectMeta: ctrl.ObjectMeta{Namespace: l.namespace, GenerateName: "backup-"}})))
		})
		l.start()
		l.reconciles(8)
		return l.stop
	}
	widgets := func(l *lab) { l.create(l.widget(), l.custom("Widget", "other")) }
	faulty(t, "two-leaders", "no election", func(l *lab) {
		widgets(l)
		defer replica(l, "w")()
		replica(l, "w")
		l.reconciles(8)
	}, "both wrote for it", "with no leader election", "Both created")
	healthy(t, "a handover", func(l *lab) {
		widgets(l)
		replica(l, "w")()
		replica(l, "w")
	})
	healthy(t, "sharding", func(l *lab) {
		widgets(l)
		defer replica(l, "w")()
		replica(l, "other")
	})
}

func TestRecreateLoop(t *testing.T) {
	t.Parallel()
	// keep makes a Pod, and deletes it whenever outdated says so.
	keep := func(l *lab, outdated func(custom, *corev1.Pod) bool) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			pod := annotate(l.pod("p"), "generation", fmt.Sprint(w.GetGeneration()))
			if err := l.ensure(ctx, w, pod); err != nil || pod.UID == "" || !outdated(w, pod) {
				return done(err)
			}
			return done(client.IgnoreNotFound(l.Delete(ctx, pod)))
		}, owns(&corev1.Pod{}))
		l.start(l.widget())
	}
	faultyBothWays(t, "recreate-loop", "defaults never compare equal", func(l *lab) {
		keep(l, func(_ custom, pod *corev1.Pod) bool { return !equality.Semantic.DeepEqual(pod.Spec, l.pod("p").Spec) })
		l.reconciles(12)
	}, "deleted it", "with no change of spec")
	healthyBothWays(t, "rolling updates", func(l *lab) {
		keep(l, func(w custom, pod *corev1.Pod) bool {
			return pod.Annotations["generation"] != fmt.Sprint(w.GetGeneration())
		})
		for generation := 1; generation < 7; generation++ {
			await(l, l.pod("p"), func(pod *corev1.Pod) bool { return pod.Annotations["generation"] == fmt.Sprint(generation) })
			l.settle()
			l.edit(l.widget(), `{"spec":{"size":%d}}`, generation)
		}
	})
}
