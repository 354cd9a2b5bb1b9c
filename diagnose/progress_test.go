package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/model"
	"github.com/reconciletrace/reconciletrace/trace"
)

func TestNeverCommitted(t *testing.T) {
	t.Parallel()
	// rollOut reports each Pod as pending, and writes the first whenever its turn has come.
	rollOut := func(l *lab, turn func() bool) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			open := turn()
			for i := range 3 {
				pod := l.pod(fmt.Sprint("p", i))
				if err := l.mgr.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || annotated(pod) {
					continue
				}
				trace.Pending(ctx, pod, "config", "old", "new")
				trace.Schedule(ctx, pod, trace.Decision{Write: "InPlace", Policy: "maxUnavailable", Reason: "no budget", Held: !open})
				if open {
					open = l.Update(ctx, annotate(pod, "done", "yes")) != nil
				}
			}
			return poll(nil)
		})
		l.start(l.pod("p0"), l.pod("p1"), l.pod("p2"), l.widget())
	}
	faulty(t, "never-committed", "held by a policy", func(l *lab) {
		l.options.Patience = time.Second
		rollOut(l, func() bool { return false })
		l.reconciles(15)
	}, "(proven)", `"config" was pending`, `policy "maxUnavailable": no budget`, "p2")
	faulty(t, "never-committed", "with no step calls", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return poll(l.setStatus(ctx, w, "observedGeneration", int64(1)))
		})
		l.start(l.widget())
		await(l, l.widget(), is("status.observedGeneration", int64(1)))
		l.edit(l.widget(), `{"spec":{"size":2}}`)
		l.reconciles(16)
	}, "(suspected)", "Generation 2 is pending")

	everyFourth := func(l *lab) func() bool { return func() bool { return l.finished.Load()%4 == 3 } }
	healthy(t, "waits its turn", func(l *lab) {
		rollOut(l, everyFourth(l))
		await(l, l.pod("p2"), annotated)
	})
	healthy(t, "recording ends in mid-rollout", func(l *lab) {
		rollOut(l, everyFourth(l))
		await(l, l.pod("p1"), annotated)
		l.reconciles(3)
	})
}

func TestEarlyReady(t *testing.T) {
	t.Parallel()
	report := func(ctx context.Context, l *lab, w custom, ready bool) error {
		status := map[string]any{
			"observedGeneration": w.GetGeneration(),
			"conditions":         []any{map[string]any{"type": "Ready", "status": map[bool]string{true: "True", false: "False"}[ready]}},
		}
		if equality.Semantic.DeepEqual(get(w, "status"), status) {
			return nil
		}
		return l.Status().Update(ctx, set(w, "status", status))
	}
	// scale brings the child to spec.replicas, and reports whether it has observed that.
	scale := func(ctx context.Context, l *lab, w custom) (bool, error) {
		d := l.deployment()
		_, err := controllerutil.CreateOrUpdate(ctx, l.Client, d, func() error {
			owned(w, d).Spec.Replicas = new(int32(number(w, "spec.replicas")))
			return nil
		})
		return err == nil && d.Status.ObservedGeneration == d.Generation, err
	}
	// grow plays the Deployment controller through two generations of the parent.
	grow := func(l *lab, do func(context.Context, custom) error) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) { return done(do(ctx, w)) }, owns(&appsv1.Deployment{}))
		l.start(set(l.widget(), "spec.replicas", int64(1)))
		for generation := int64(1); generation <= 2; generation++ {
			l.edit(l.widget(), `{"spec":{"replicas":%d}}`, generation)
			await(l, l.deployment(), func(d *appsv1.Deployment) bool { return d.Generation == generation })
			l.settle()
			l.edit(l.deployment(), `{"status":{"observedGeneration":%d}}`, generation)
			l.settle()
		}
	}
	careful := func(ctx context.Context, l *lab, w custom) error {
		ready, err := scale(ctx, l, w)
		return errors.Join(err, report(ctx, l, w, ready))
	}

	faulty(t, "early-ready", "child behind", func(l *lab) {
		grow(l, func(ctx context.Context, w custom) error {
			ready, err := scale(ctx, l, w)
			return errors.Join(err, report(ctx, l, w, ready || w.GetGeneration() > 1))
		})
	}, "(proven)", "Ready at generation 2", "Deployment", "had observed 1")
	faulty(t, "early-ready", "status first, work in the next reconcile", func(l *lab) {
		grow(l, func(ctx context.Context, w custom) error {
			if number(w, "status.observedGeneration") == 1 && w.GetGeneration() == 2 {
				return report(ctx, l, w, true)
			}
			return careful(ctx, l, w)
		})
	}, "(proven)", "before the work was written", "spec.replicas 1 → 2")
	faulty(t, "early-ready", "status first, in one reconcile", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(errors.Join(report(ctx, l, w, true), l.Create(ctx, owned(w, l.configMap("c")))))
		}, byGeneration)
		l.start(l.widget())
		l.settle()
	}, "Create of ConfigMap")

	faulty(t, "early-ready", "another name for Ready", func(l *lab) {
		grow(l, func(ctx context.Context, w custom) error {
			ready, err := scale(ctx, l, w)
			conditions := []any{map[string]any{"type": "AllReplicasReady", "status": map[bool]string{true: "True", false: "False"}[ready || w.GetGeneration() > 1]}}
			if status := map[string]any{"observedGeneration": w.GetGeneration(), "conditions": conditions}; err == nil && !equality.Semantic.DeepEqual(get(w, "status"), status) {
				return l.Status().Update(ctx, set(w, "status", status))
			}
			return err
		})
	}, "AllReplicasReady at generation 2")

	healthy(t, "Ready false until the child catches up", func(l *lab) {
		grow(l, func(ctx context.Context, w custom) error { return careful(ctx, l, w) })
		l.edit(l.widget(), `{"spec":{"note":"needs no work"}}`)
		await(l, l.widget(), is("status.observedGeneration", int64(3)))
		l.edit(l.deployment(), `{"spec":{"replicas":9}}`)
		l.settle()
	})
}

func TestStuckFinalizer(t *testing.T) {
	t.Parallel()
	const finalizer = "example.com/cleanup"
	// finalize deletes obj once it has our finalizer, which comes off when cleanUp says so.
	finalize := func(l *lab, obj client.Object, cleanUp func(context.Context, client.Object) (bool, error)) {
		control(l, clone(obj), func(ctx context.Context, obj client.Object) (ctrl.Result, error) {
			if obj.GetDeletionTimestamp() == nil {
				if controllerutil.AddFinalizer(obj, finalizer) {
					return done(l.Update(ctx, obj))
				}
				return done(nil)
			}
			if clean, err := cleanUp(ctx, obj); clean && controllerutil.RemoveFinalizer(obj, finalizer) {
				return done(client.IgnoreNotFound(l.Update(ctx, obj)))
			} else if err != nil {
				return done(err)
			}
			return poll(nil)
		})
		l.start(obj)
		await(l, obj, func(obj client.Object) bool { return controllerutil.ContainsFinalizer(obj, finalizer) })
		l.must(l.rival.Delete(l.Context(), obj))
	}
	faulty(t, "stuck-finalizer", "does nothing from outside", func(l *lab) {
		l.options.Patience = 2 * time.Second
		finalize(l, l.widget(), func(context.Context, client.Object) (bool, error) { return false, nil })
		l.watchFor(5 * time.Second)
	}, finalizer, "stuck for")
	faulty(t, "stuck-finalizer", "cleanup creates in a terminating namespace", func(l *lab) {
		finalize(l, l.widget(), func(ctx context.Context, _ client.Object) (bool, error) {
			_ = l.rival.Delete(ctx, &corev1.Namespace{ObjectMeta: ctrl.ObjectMeta{Name: l.namespace}})
			err := l.Create(ctx, l.configMap("backup"))
			return false, err
		})
		l.reconciles(9)
	}, "nothing can be created in a namespace that is being deleted")
	faulty(t, "stuck-finalizer", "cleanup fails", func(l *lab) {
		finalize(l, l.widget(), func(ctx context.Context, _ client.Object) (bool, error) { return false, l.Delete(ctx, l.pod("gone")) })
		l.reconciles(7)
	}, "(suspected)", finalizer, `Pod "gone" not found`)
	faulty(t, "stuck-finalizer", "does nothing", func(l *lab) {
		l.options.Patience = time.Second
		finalize(l, l.configMap("c"), func(context.Context, client.Object) (bool, error) { return false, nil })
		l.reconciles(15)
	}, "(suspected)", "no write or action")
	faulty(t, "stuck-finalizer", "forgets the deletion", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if controllerutil.AddFinalizer(w, finalizer) {
				return done(l.Update(ctx, w))
			}
			return done(nil)
		})
		l.start(l.widget())
		l.settle()
		l.must(l.rival.Delete(l.Context(), l.widget()))
		l.until(func() bool { return l.finished.Load() >= 3 })
		l.quietFor(1200 * time.Millisecond)
	}, "(suspected)", "returned success")

	healthy(t, "cleanup advances", func(l *lab) {
		finalize(l, l.widget(), func(ctx context.Context, _ client.Object) (bool, error) {
			return false, l.Create(ctx, l.configMap(fmt.Sprint("backup-", l.finished.Load())))
		})
		l.reconciles(7)
	})
	healthy(t, "a backup before the deletion", func(l *lab) {
		waiting := firstTimes(70)
		finalize(l, l.widget(), func(context.Context, client.Object) (bool, error) { return !waiting(), nil })
		l.awaitGone(l.widget())
	})
	healthy(t, "only another's finalizer is left", func(l *lab) {
		cm := l.configMap("c")
		cm.Finalizers = []string{"example.com/theirs"}
		finalize(l, cm, func(context.Context, client.Object) (bool, error) { return true, nil })
		l.reconciles(7)
	})
}

var readVerbs = []string{"get", "list", "watch"}

func TestPermanentError(t *testing.T) {
	t.Parallel()
	stamp := func(l *lab) {
		l.restrict(append(readVerbs, "update"), "configmaps")
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			return done(l.Patch(ctx, annotate(clone(cm), "done", "yes"), client.MergeFrom(cm)))
		})
		l.start(l.configMap("c"))
	}
	faultyBothWays(t, "permanent-error", "missing verb", func(l *lab) {
		stamp(l)
		l.reconciles(13) // The twelfth backoff ends after ten seconds.
	}, "(proven)", "403 Forbidden", `{apiGroups: [""], resources: ["configmaps"], verbs: ["patch"]}`, "backoff")
	faulty(t, "permanent-error", "forbidden live read", func(l *lab) {
		l.restrict(readVerbs, "configmaps")
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			return done(l.mgr.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(cm), &corev1.Secret{}))
		})
		l.start(l.configMap("c"))
		l.reconciles(6)
	}, `resources: ["secrets"], verbs: ["get"]`)
	faulty(t, "permanent-error", "immutable field holds up a finalizer", func(l *lab) {
		control(l, &appsv1.Deployment{}, func(ctx context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			d.Finalizers, d.Spec.Selector.MatchLabels = nil, map[string]string{"other": "x"}
			return done(l.Update(ctx, d))
		})
		d := l.deployment()
		d.Finalizers = []string{"example.com/cleanup"}
		l.create(d)
		l.must(l.rival.Delete(l.Context(), d))
		l.start()
		l.reconciles(6)
	}, "422 Invalid", "spec.selector", "It led to", "example.com/cleanup")

	faulty(t, "permanent-error", "an Apply that would create", func(l *lab) {
		l.restrict(append(readVerbs, "patch"), "configmaps")
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			return done(l.Apply(ctx, corev1ac.ConfigMap("new", l.namespace), client.FieldOwner("operator")))
		})
		l.start(l.configMap("c"))
		l.reconciles(6)
	}, `verbs: ["create"]`)
	faultyBothWays(t, "permanent-error", "another owner's Creates succeed", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			pod := l.pod("")
			if pod.GenerateName = w.GetName() + "-"; w.GetName() == "w" {
				pod.Spec.Containers[0].Name = "Not_A_Name"
			}
			return poll(l.Create(ctx, owned(w, pod)))
		})
		l.start(l.widget(), l.custom("Widget", "busy"))
		l.reconciles(20)
	}, "Holds up", "/w\n")

	healthyBothWays(t, "burst that recovers", func(l *lab) {
		stamp(l)
		l.reconciles(5)
		l.grant([]string{"patch"}, "configmaps")
		await(l, l.configMap("c"), annotated)
	})
}

func TestARefusalFollowedByAGapHasNotRecovered(t *testing.T) {
	var s sketch
	for range 5 {
		refused := update("db-0", model.Rejected, "spec.x")
		refused.Notes = &model.CallNotes{Failure: model.Failure{Code: 403, Reason: "Forbidden"}}
		s.reconcile("db", refused).Result = model.Failed
		s.now = s.now.Add(4 * time.Second)
	}
	s.reconcile("other").Seq += 3
	wantPhrases(t, render(t, diagnose.Run(s.recording(), diagnose.Options{})), "permanent-error (proven)", "what followed is not in the recording")
}
