package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/trace"
)

func TestLostRace(t *testing.T) {
	t.Parallel()
	// stamp annotates a Pod, and the rival gets in first while races says so.
	stamp := func(l *lab, races func() bool, work func(context.Context, *corev1.Pod)) {
		control(l, &corev1.Pod{}, func(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
			if annotated(pod) {
				return done(nil)
			}
			work(ctx, pod)
			if races() {
				l.edit(pod, `{"status":{"message":%q}}`, now())
			}
			return done(l.Update(ctx, annotate(pod, "done", "yes")))
		})
		l.start(l.pod("p"))
	}
	nothing := func(context.Context, *corev1.Pod) {}

	faultyBothWays(t, "lost-race", "never lands", func(l *lab) {
		stamp(l, func() bool { return true }, nothing)
		l.reconciles(8)
	}, `lost to "rival" (status)`, "never landed", `metadata.annotations["done"]`, "status.message (no field in common)", "--patch-metadata", "races_test.go")
	faulty(t, "lost-race", "lands late", func(l *lab) {
		stamp(l, firstTimes(7), nothing)
		await(l, l.pod("p"), annotated)
	}, "Time lost")
	faulty(t, "lost-race", "action runs again", func(l *lab) {
		stamp(l, firstTimes(1), func(ctx context.Context, pod *corev1.Pod) {
			_ = trace.Action(ctx, pod, "reload", func(context.Context) error { return nil })
		})
		await(l, l.pod("p"), annotated)
	}, `action "reload" ran again`)
	faulty(t, "lost-race", "Create runs again", func(l *lab) {
		stamp(l, firstTimes(1), func(ctx context.Context, pod *corev1.Pod) {
			_ = l.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: "backup-"}})
		})
		await(l, l.pod("p"), annotated)
	}, "the Create of a Secret ran again")
	faulty(t, "lost-race", "retry of the same version", func(l *lab) {
		races := firstTimes(1)
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			if annotated(cm) {
				return done(nil)
			}
			if races() {
				l.touch(cm)
			}
			return done(retry.RetryOnConflict(retry.DefaultRetry, func() error { return l.Update(ctx, annotate(cm, "done", "yes")) }))
		})
		l.start(l.configMap("c"))
		await(l, l.configMap("c"), annotated)
	}, "retry of the same version", "read the object again")
	faulty(t, "lost-race", "own earlier write", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if err := l.Patch(ctx, annotate(clone(w), "attempt", now()), client.MergeFrom(w)); err != nil {
				return done(err)
			}
			return done(l.setStatus(ctx, w, "phase", "Ready"))
		})
		l.start(l.widget())
		l.reconciles(20)
	}, "our own earlier write", "status.phase")
	faulty(t, "lost-race", "sibling", func(l *lab) {
		l.manager()
		asked, answered := make(chan struct{}), make(chan struct{})
		control(l, configMapMetadata(), func(ctx context.Context, cm *metav1.PartialObjectMetadata) (ctrl.Result, error) {
			select {
			case asked <- struct{}{}:
				<-answered
			case <-ctx.Done():
			}
			return done(l.Patch(ctx, annotate(clone(cm), "done", "yes"), client.MergeFromWithOptions(cm, client.MergeFromWithOptimisticLock{})))
		}, named("slow"))
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			select {
			case <-asked:
				defer func() { answered <- struct{}{} }()
				return poll(l.Patch(ctx, annotate(clone(cm), fmt.Sprint("step", l.finished.Load()), "x"), client.MergeFrom(cm)))
			default:
				return poll(nil)
			}
		}, named("quick"))
		l.start(l.configMap("c"))
		await(l, l.configMap("c"), func(cm *corev1.ConfigMap) bool { return len(cm.Annotations) > 7 })
	}, `sibling controller "quick"`)

	healthy(t, "requeued and lands", func(l *lab) {
		stamp(l, firstTimes(2), nothing)
		await(l, l.pod("p"), annotated)
	})
	healthyBothWays(t, "inner retries that read again", func(l *lab) {
		races := firstTimes(4)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(retry.RetryOnConflict(retry.DefaultRetry, func() error {
				if err := l.mgr.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
					return err
				}
				if races() {
					l.touch(w)
				}
				return l.setStatus(ctx, w, "phase", "Ready")
			}))
		})
		l.start(l.widget())
		await(l, l.widget(), is("status.phase", "Ready"))
		l.settle()
	})
}

func TestSwallowedFailure(t *testing.T) {
	t.Parallel()
	ignoreConflict := func(l *lab, options ...option) {
		races := firstTimes(1)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if races() {
				l.touch(w)
			}
			_ = l.setStatus(ctx, w, "phase", "Ready")
			return done(nil)
		}, options...)
		l.start(l.widget())
	}
	faulty(t, "swallowed-failure", "conflict behind a predicate", func(l *lab) {
		ignoreConflict(l, byGeneration)
		l.settle()
	}, "(proven)", "status Update failed with 409 Conflict", "status.phase", "queued nothing")
	invalidChild := func(l *lab, end func(error) (ctrl.Result, error)) {
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			_ = l.Create(ctx, &corev1.Service{ObjectMeta: l.meta("no-ports")})
			return end(nil)
		})
		l.start(l.configMap("c"))
	}
	faulty(t, "swallowed-failure", "invalid child", func(l *lab) {
		invalidChild(l, done)
		l.settle()
	}, "Service", "422 Invalid", "spec.ports", "no watch event")
	faulty(t, "swallowed-failure", "on every timer", func(l *lab) {
		invalidChild(l, poll)
		l.reconciles(4)
	}, "none returned it")
	faulty(t, "swallowed-failure", "shutdown cancels the last attempt", func(l *lab) {
		early := firstTimes(4)
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			if !early() {
				<-ctx.Done()
			}
			_ = l.Create(ctx, &corev1.Service{ObjectMeta: l.meta("no-ports")})
			return poll(nil)
		})
		l.start(l.configMap("c"))
		l.until(func() bool { return l.finished.Load() == 4 && l.running.Load() == 1 })
	}, "422 Invalid")
	faulty(t, "swallowed-failure", "later reconciles skip it", func(l *lab) {
		once := firstTimes(1)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if once() {
				l.touch(w)
				_ = l.setStatus(ctx, w, "endpoint", "db:5432")
			}
			return done(nil)
		})
		l.start(l.widget())
		l.until(func() bool { return l.finished.Load() >= 2 })
		l.settle()
	}, "did not try again")
	faulty(t, "swallowed-failure", "no status subresource", func(l *lab) {
		control(l, l.custom("Gadget", "g"), func(ctx context.Context, g custom) (ctrl.Result, error) {
			return done(client.IgnoreNotFound(l.setStatus(ctx, g, "phase", "Ready")))
		})
		l.start(l.custom("Gadget", "g"))
		l.settle()
	}, "404 NotFound", "status subresource")

	healthy(t, "the winning write wakes us", func(l *lab) {
		ignoreConflict(l)
		await(l, l.widget(), is("status.phase", "Ready"))
		l.settle()
	})
	healthy(t, "NotFound and AlreadyExists", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return poll(errors.Join(client.IgnoreNotFound(l.Delete(ctx, l.pod("gone"))), client.IgnoreAlreadyExists(l.Create(ctx, l.configMap("c"))),
				client.IgnoreNotFound(l.Patch(ctx, annotate(l.pod("gone"), "a", "b"), client.MergeFrom(l.pod("gone"))))))
		})
		l.start(l.widget())
		l.reconciles(6)
	})
	healthy(t, "recreates what is immutable", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			cm := l.configMap("c")
			cm.Data = map[string]string{"k": "new"}
			if err := l.Update(ctx, clone(cm)); !apierrors.IsInvalid(err) {
				return done(err)
			}
			return done(errors.Join(l.Delete(ctx, clone(cm)), l.Create(ctx, cm)))
		})
		l.start(&corev1.ConfigMap{ObjectMeta: l.meta("c"), Immutable: new(true)}, l.widget())
		l.settle()
	})
}

func TestStaleRead(t *testing.T) {
	t.Parallel()
	// replicas keeps spec.replicas Secrets, whose cache lags for the first three reconciles.
	replicas := func(l *lab, name func(i int64) metav1.ObjectMeta) {
		stale := firstTimes(3)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			var children corev1.SecretList
			if err := l.List(ctx, &children); err != nil {
				return done(err)
			}
			if l.lagging.Store(""); stale() {
				l.lagging.Store("secrets")
			}
			for i := int64(len(children.Items)); i < number(w, "spec.replicas"); i++ {
				if err := l.Create(ctx, owned(w, &corev1.Secret{ObjectMeta: name(i)})); client.IgnoreAlreadyExists(err) != nil {
					return done(err)
				}
			}
			return poll(nil)
		}, owns(&corev1.Secret{}))
		l.start(set(l.widget(), "spec.replicas", int64(1)))
	}
	generated := func(l *lab) func(int64) metav1.ObjectMeta {
		return func(int64) metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: l.namespace, GenerateName: "child-"}
		}
	}
	// once does a step and records it in the status, which the cache shows only after three reconciles.
	once := func(l *lab, step func(context.Context, custom) error) {
		stale := firstTimes(2)
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if l.lagging.Store(""); stale() {
				l.lagging.Store("widgets")
			}
			if get(w, "status.phase") == nil {
				_ = errors.Join(step(ctx, w), l.setStatus(ctx, w, "phase", "Started"))
			}
			return poll(nil)
		})
		l.start(l.widget())
		l.reconciles(6)
	}

	faulty(t, "stale-read", "duplicate child", func(l *lab) {
		replicas(l, generated(l))
		l.reconciles(6)
	}, "a duplicate was created", "create Secret", "a cached list", "did not hold it")
	faulty(t, "stale-read", "step recorded in the status", func(l *lab) {
		once(l, func(ctx context.Context, w custom) error {
			return l.Create(ctx, owned(w, &corev1.ConfigMap{ObjectMeta: generated(l)(0)}))
		})
	}, "a duplicate was created", "still saw version")
	faulty(t, "stale-read", "second restart", func(l *lab) {
		l.create(l.deployment())
		once(l, func(ctx context.Context, _ custom) error {
			return l.Patch(ctx, l.deployment(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"restart":%q}}}}}`, now())))
		})
	}, "a step ran again", "Deployment")

	faulty(t, "stale-read", "a deleted parent removes its namesake's volume", func(l *lab) {
		w, volume, replaced := l.widget(), l.configMap("volume"), make(chan struct{})
		w.SetFinalizers([]string{"example.com/theirs"})
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if w.GetDeletionTimestamp() == nil {
				return done(nil)
			}
			<-replaced
			return done(client.IgnoreNotFound(l.Delete(ctx, clone(volume))))
		}, owns(&corev1.ConfigMap{}))
		l.create(w)
		l.must(l.rival.Delete(l.Context(), w))
		l.start()
		l.until(func() bool { return l.running.Load() > 0 })
		l.edit(w, `{"metadata":{"finalizers":null}}`)
		heir := l.widget()
		l.create(heir)
		l.create(owned(heir, clone(volume)))
		l.letPass(time.Second / 2) // The cache gets the volume.
		close(replaced)
		l.settle()
	}, "after its name had been taken again", "/volume")

	healthy(t, "stale with no effect", func(l *lab) { once(l, func(context.Context, custom) error { return nil }) })
	healthy(t, "the next step is no repeat", func(l *lab) {
		l.create(l.deployment())
		once(l, func(ctx context.Context, _ custom) error {
			var d appsv1.Deployment
			if err := l.mgr.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(l.deployment()), &d); err != nil {
				return err
			}
			*d.Spec.Replicas = min(*d.Spec.Replicas+1, 4)
			return l.Update(ctx, &d)
		})
	})
	healthy(t, "names that follow from the spec", func(l *lab) {
		replicas(l, func(i int64) metav1.ObjectMeta { return l.meta(fmt.Sprint("child-", i)) })
		l.reconciles(1)
		l.edit(l.widget(), `{"spec":{"replicas":3}}`)
		l.reconciles(6)
	})
	healthy(t, "real scale-up", func(l *lab) {
		var made int64
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			err := l.List(ctx, &corev1.SecretList{})
			for l.lagging.Store("secrets"); made < w.GetGeneration() && err == nil; made++ {
				err = l.Create(ctx, owned(w, &corev1.Secret{ObjectMeta: generated(l)(0)}))
			}
			return done(err)
		}, owns(&corev1.Secret{}))
		l.start(l.widget())
		l.settle()
		l.edit(l.widget(), `{"spec":{"replicas":2}}`)
		l.settle()
	})
}
