package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

func TestFieldFight(t *testing.T) {
	t.Parallel()
	oneReplica := func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 1 }
	// scale keeps a Deployment at one replica, and the rival makes each edit once that is so.
	scale := func(l *lab, edits ...string) {
		control(l, &appsv1.Deployment{}, func(ctx context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			if oneReplica(d) {
				return done(nil)
			}
			d.Spec.Replicas = new(int32(1))
			return done(l.Update(ctx, d))
		})
		d := l.deployment()
		d.Spec.Replicas = new(int32(5))
		l.start(d)
		for _, edit := range edits {
			await(l, d, oneReplica)
			l.edit(d, "%s", edit)
		}
		await(l, d, oneReplica)
		l.settle()
	}
	label := func(l *lab, name, key string) {
		control(l, configMapMetadata(), func(ctx context.Context, cm *metav1.PartialObjectMetadata) (ctrl.Result, error) {
			if cm.Labels[key] == name {
				return done(nil)
			}
			base := clone(cm)
			metav1.SetMetaDataLabel(&cm.ObjectMeta, key, name)
			return done(l.Patch(ctx, cm, client.MergeFrom(base)))
		}, named(name))
	}

	faultyBothWays(t, "field-fight", "autoscaler", func(l *lab) { scale(l, `{"spec":{"replicas":3}}`, `{"spec":{"replicas":4}}`) },
		"spec.replicas goes back and forth", `"operator"`, `"rival"`, "2 cycles")
	faulty(t, "field-fight", "siblings", func(l *lab) {
		label(l, "red", "team")
		label(l, "blue", "team")
		l.start(l.configMap("c"))
		l.reconciles(60)
	}, `metadata.labels["team"]`, "red", "blue")
	faulty(t, "field-fight", "forced Applies of a Secret's data", func(l *lab) {
		secret := func(value string) *corev1ac.SecretApplyConfiguration {
			return corev1ac.Secret("s", l.namespace).WithData(map[string][]byte{"key": []byte(value)})
		}
		control(l, &corev1.Secret{}, func(ctx context.Context, _ *corev1.Secret) (ctrl.Result, error) {
			return done(l.Apply(ctx, secret("ours"), client.FieldOwner("operator"), client.ForceOwnership))
		})
		l.start()
		for range 4 {
			l.must(l.rival.Apply(l.Context(), secret("theirs"), client.FieldOwner("argo"), client.ForceOwnership))
			await(l, &corev1.Secret{ObjectMeta: l.meta("s")}, func(s *corev1.Secret) bool { return string(s.Data["key"]) == "ours" })
		}
		l.settle()
	}, `data["key"]`, `"argo"`)

	child := func(l *lab, drifts int) {
		wanted := func(cm *corev1.ConfigMap) bool { return cm.Data["mode"] == "ours" }
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			cm := l.configMap("c")
			_, err := controllerutil.CreateOrUpdate(ctx, l.Client, cm, func() error {
				owned(w, cm).Data = map[string]string{"mode": "ours"}
				return nil
			})
			return done(err)
		}, owns(&corev1.ConfigMap{}))
		l.start(l.widget())
		for range drifts {
			await(l, l.configMap("c"), wanted)
			l.edit(l.configMap("c"), `{"data":{"mode":"theirs"}}`)
		}
		await(l, l.configMap("c"), wanted)
		l.settle()
	}
	faulty(t, "field-fight", "over a child", func(l *lab) { child(l, 2) }, `data["mode"]`, `"rival"`)

	healthy(t, "one corrected drift of a child", func(l *lab) { child(l, 1) })
	healthyBothWays(t, "one corrected drift", func(l *lab) { scale(l, `{"spec":{"replicas":5}}`) })
	healthy(t, "different paths", func(l *lab) {
		label(l, "red", "a")
		label(l, "blue", "b")
		l.start(l.configMap("c"))
		for range 4 {
			l.touch(l.configMap("c"))
		}
		l.settle()
	})
	healthyBothWays(t, "one writer rotates a list", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			n := l.finished.Load()
			return poll(l.Status().Patch(ctx, set(clone(w), "status.history", []any{n, n + 1, n + 2}), client.MergeFrom(w)))
		}, byGeneration)
		l.start(l.widget())
		l.reconciles(12)
	})
	healthy(t, "an Apply is answered with another's status", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			l.edit(l.deployment(), `{"status":{"replicas":%d}}`, l.finished.Load()%2)
			same := appsv1ac.Deployment("d", l.namespace).WithLabels(map[string]string{"ours": "true"})
			return poll(l.Apply(ctx, same, client.FieldOwner("operator")))
		}, owns(&appsv1.Deployment{}))
		l.start(l.deployment(), l.widget())
		l.reconciles(12)
	})
	healthy(t, "requests in an annotation", func(l *lab) {
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			if len(cm.Annotations) == 0 {
				return done(nil)
			}
			cm.Annotations = nil
			return done(l.Update(ctx, cm))
		})
		l.start(l.configMap("c"))
		for range 4 {
			l.touch(l.configMap("c"))
			await(l, l.configMap("c"), func(cm *corev1.ConfigMap) bool { return len(cm.Annotations) == 0 })
		}
	})
}

func TestHotLoop(t *testing.T) {
	t.Parallel()
	status := func(l *lab, next func(custom) (string, any)) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			field, value := next(w)
			return done(l.setStatus(ctx, w, field, value))
		})
		l.start(l.widget())
	}
	faulty(t, "hot-loop", "timestamp", func(l *lab) {
		status(l, func(custom) (string, any) { return "lastSyncedAt", now() })
		l.reconciles(12)
	}, "(proven)", "status.lastSyncedAt", "remove the volatile field")
	faulty(t, "hot-loop", "timestamp from outside", func(l *lab) {
		status(l, func(custom) (string, any) { return "lastSyncedAt", now() })
		l.reconciles(300)
	}, "status.lastSyncedAt")
	faulty(t, "hot-loop", "counter", func(l *lab) {
		status(l, func(w custom) (string, any) { return "syncs", number(w, "status.syncs") + 1 })
		await(l, l.widget(), func(w custom) bool { return number(w, "status.syncs") > 30 })
	}, "status.syncs")
	faulty(t, "hot-loop", "flipping phase", func(l *lab) {
		status(l, func(w custom) (string, any) { return "busy", get(w, "status.busy") != true })
		l.reconciles(16)
	}, "(proven)", "status.busy")
	faulty(t, "hot-loop", "a child's new password", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			s := &corev1.Secret{ObjectMeta: l.meta("s")}
			_, err := controllerutil.CreateOrPatch(ctx, l.Client, s, func() error {
				owned(w, s).Data = map[string][]byte{"password": []byte(now())}
				return nil
			})
			return done(err)
		}, owns(&corev1.Secret{}))
		l.start(l.widget())
		l.reconciles(40)
	}, "Secret", `data["password"]`)

	heartbeat := func(l *lab, due func() bool, options ...option) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if !due() {
				return poll(nil)
			}
			return poll(l.Status().Patch(ctx, set(clone(w), "status.heartbeatTime", now()), client.MergeFrom(w)))
		}, options...)
		l.start(l.widget())
		l.reconciles(14)
	}
	healthy(t, "heartbeat behind a predicate", func(l *lab) { heartbeat(l, func() bool { return true }, byGeneration) })
	healthy(t, "heartbeat that checks the time", func(l *lab) {
		var last time.Time
		heartbeat(l, func() bool {
			if l.lastEnd.Load() != nil && time.Since(*l.lastEnd.Load()) < 90*time.Millisecond && time.Since(last) < time.Minute {
				return false
			}
			last = time.Now()
			return true
		})
	})
	healthy(t, "advancing phases", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			step := min(number(w, "status.step")+1, 15)
			return done(l.setStatus(ctx, set(set(w, "status.lastTransitionTime", now()), "status.phase", fmt.Sprint("Phase", step)), "step", step))
		})
		l.start(l.widget())
		await(l, l.widget(), is("status.step", int64(15)))
	})
	healthy(t, "the one reconcile after a write", func(l *lab) {
		status(l, func(w custom) (string, any) { return "seen", w.GetAnnotations()["probe"] })
		for range 15 {
			l.touch(l.widget())
		}
		l.settle()
	})
}

func TestMissedWakeup(t *testing.T) {
	t.Parallel()
	// mirror copies the rival's annotation into the status, on a timer.
	mirror := func(l *lab, source client.Object, derive func(string) any, options ...option) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			read := clone(source)
			if err := l.Get(ctx, client.ObjectKeyFromObject(source), read); err != nil {
				return done(err)
			}
			return poll(l.setStatus(ctx, w, "seen", derive(read.GetAnnotations()["probe"])))
		}, options...)
		l.start(l.configMap("c"), l.widget())
		l.reconciles(4)
		l.touch(source)
		await(l, l.widget(), func(w custom) bool { return get(w, "status.seen") != derive("") })
		l.reconciles(3)
	}
	verbatim := func(value string) any { return value }
	faulty(t, "missed-wakeup", "unwatched", func(l *lab) { mirror(l, l.configMap("c"), verbatim) },
		"(proven)", "does not watch ConfigMap", `by "rival"`, "status.seen")
	faulty(t, "missed-wakeup", "filtered", func(l *lab) { mirror(l, l.widget(), verbatim, byGeneration) }, "its event was filtered", "timer")
	faulty(t, "missed-wakeup", "derived value", func(l *lab) {
		mirror(l, l.configMap("c"), func(value string) any { return int64(len(value)) })
	}, "(suspected)")
	faulty(t, "missed-wakeup", "deleted child, on a resync", func(l *lab) {
		l.resync = new(time.Second)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			_, err := controllerutil.CreateOrUpdate(ctx, l.Client, owned(w, l.configMap("c")), func() error { return nil })
			return done(err)
		})
		l.start(l.widget())
		exists := func(*corev1.ConfigMap) bool { return true }
		await(l, l.configMap("c"), exists)
		l.must(l.rival.Delete(l.Context(), l.configMap("c")))
		await(l, l.configMap("c"), exists)
		l.reconciles(1)
	}, "deleted", "resync")

	healthy(t, "watched", func(l *lab) {
		mirror(l, l.configMap("c"), verbatim, func(b *builder.Builder) {
			b.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
				return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(l.widget())}}
			}))
		})
	})
	ignoring := func(l *lab, do func(context.Context, custom) (ctrl.Result, error)) {
		control(l, l.widget(), do, byGeneration)
		l.start(l.widget())
		for range 3 {
			l.reconciles(1)
			l.touch(l.widget())
		}
		l.reconciles(3)
	}
	healthy(t, "nothing depended on it", func(l *lab) {
		ignoring(l, func(ctx context.Context, w custom) (ctrl.Result, error) {
			return poll(l.setStatus(ctx, w, "phase", "Ready"))
		})
	})
	healthy(t, "writes what it always writes", func(l *lab) {
		ignoring(l, func(ctx context.Context, w custom) (ctrl.Result, error) {
			return poll(l.Status().Patch(ctx, set(clone(w), "status.polls", l.finished.Load()), client.MergeFrom(w)))
		})
	})
	healthy(t, "polls a Lease, and records each renewal", func(l *lab) {
		lease := &coordinationv1.Lease{ObjectMeta: l.meta("l")}
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			read := clone(lease)
			if err := l.Get(ctx, client.ObjectKeyFromObject(lease), read); err != nil || read.Spec.RenewTime == nil {
				return poll(err)
			}
			return poll(l.setStatus(ctx, w, "renewed", read.Spec.RenewTime.Format(time.RFC3339Nano)))
		}, byGeneration)
		l.start(clone(lease), l.widget())
		for range 8 {
			l.reconciles(1)
			l.edit(lease, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		}
	})
	healthy(t, "retries", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if w.GetAnnotations()["probe"] == "" {
				return done(errors.New("no probe yet"))
			}
			return done(l.setStatus(ctx, w, "seen", w.GetAnnotations()["probe"]))
		}, byGeneration)
		l.start(l.widget())
		l.reconciles(2)
		l.touch(l.widget())
		await(l, l.widget(), func(w custom) bool { return get(w, "status.seen") != nil })
	})
}
