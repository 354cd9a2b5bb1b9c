package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
)

const (
	imagePull = `{"status":{"conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[{"name":"app","image":"app:1.O","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}}`
	starting  = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"False"}]}}`
	oneOfTwo  = `{"status":{"observedGeneration":1,"replicas":2,"readyReplicas":1}}`
	twoOfTwo  = `{"status":{"readyReplicas":2}}`
)

func (l *lab) statefulSet() *appsv1.StatefulSet {
	d := l.deployment()
	return &appsv1.StatefulSet{ObjectMeta: l.meta("s"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), Selector: d.Spec.Selector, Template: d.Spec.Template}}
}

// setReady writes the Ready condition, unless it is there already.
func (l *lab) setReady(ctx context.Context, w custom, ready bool, reason string) error {
	conditions := []any{map[string]any{"type": "Ready", "status": map[bool]string{true: "True", false: "False"}[ready], "reason": reason}}
	if equality.Semantic.DeepEqual(get(w, "status.conditions"), conditions) {
		return nil
	}
	return client.IgnoreNotFound(l.Status().Patch(ctx, set(clone(w), "status.conditions", conditions), client.MergeFrom(w)))
}

// ensure reads a child, and creates it if need be.
func (l *lab) ensure(ctx context.Context, w custom, child client.Object) error {
	if err := l.Get(ctx, client.ObjectKeyFromObject(child), child); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(l.Create(ctx, owned(w, child)))
}

func exists[T client.Object](T) bool { return true }

// outlast lets a failure or a standstill go on for longer than a burst.
func (l *lab) outlast() { l.watchFor(rule.Lasting + time.Second) }

// watchFor is for a scenario in which the passing of time is the point. The time to start up does not count.
func (l *lab) watchFor(d time.Duration) {
	l.until(func() bool { return l.finished.Load() > 0 })
	l.letPass(d)
}

func (l *lab) letPass(d time.Duration) {
	until := time.Now().Add(d)
	l.until(func() bool { return time.Now().After(until) })
}

// runSet runs an operator whose Widget is ready when its StatefulSet is, and plays that set's controller as far as one Pod.
func runSet(l *lab, podStatus string, end func(ready bool, err error) (ctrl.Result, error), options ...option) {
	control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
		s := l.statefulSet()
		err := l.ensure(ctx, w, s)
		if podStatus != "" {
			err = errors.Join(err, l.List(ctx, &corev1.PodList{}))
		}
		return end(s.Status.ReadyReplicas == 2, errors.Join(err, l.setReady(ctx, w, s.Status.ReadyReplicas == 2, "Replicas")))
	}, options...)
	l.start(l.widget())
	s := l.statefulSet()
	await(l, s, exists)
	l.must(l.rival.Get(l.Context(), client.ObjectKeyFromObject(s), s))
	if l.edit(s, oneOfTwo); podStatus != "" {
		l.create(owned(s, l.pod("s-1")))
		l.edit(l.pod("s-1"), "%s", podStatus)
	}
}

func polls(_ bool, err error) (ctrl.Result, error) {
	return ctrl.Result{RequeueAfter: time.Second}, err
}
func rests(_ bool, err error) (ctrl.Result, error) { return done(err) }

func TestBlocked(t *testing.T) {
	t.Parallel()
	ownsSet := owns(&appsv1.StatefulSet{})
	pull := func(l *lab) {
		runSet(l, imagePull, polls)
		l.outlast()
	}
	faulty(t, "blocked", "a Pod cannot pull its image", pull,
		"stuck for", "└─ StatefulSet", "1 of 2 ready", "   └─ Pod", "ImagePullBackOff, image app:1.O", "does not watch StatefulSet", "its timer is due")
	faulty(t, "blocked", "a Pod cannot pull its image from outside", pull, "stuck for", "ImagePullBackOff, image app:1.O")
	faulty(t, "blocked", "out of patience", func(l *lab) {
		l.options.Patience = 2 * time.Second
		runSet(l, "", rests, ownsSet)
		l.watchFor(3 * time.Second)
	}, "stuck for", "1 of 2 ready", "does not see this StatefulSet's Pods", "is woken when the StatefulSet changes")
	faulty(t, "blocked", "nothing can wake it", func(l *lab) {
		runSet(l, "", rests)
		l.outlast()
	}, "(suspected)", "Watch StatefulSet too")
	faulty(t, "blocked", "a missing Secret", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			found := l.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: "tls"}, &corev1.Secret{}) == nil
			return polls(false, errors.Join(l.ensure(ctx, w, l.configMap("c")), l.setReady(ctx, w, found, "SecretNotFound")))
		})
		l.start(l.widget())
		l.outlast()
	}, "/tls: not found")
	runJob := func(l *lab, statuses ...string) {
		job := &batchv1.Job{ObjectMeta: l.meta("j"), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: l.pod("").Spec}}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) { return done(l.ensure(ctx, w, clone(job))) }, owns(&batchv1.Job{}))
		l.start(l.widget())
		await(l, job, exists)
		for _, status := range statuses {
			l.edit(job, `{"status":{"startTime":"2027-01-01T00:00:00Z",%s}}`, status)
		}
		l.watchFor(3 * time.Second)
	}
	faultyBothWays(t, "blocked", "a Job fails", func(l *lab) {
		runJob(l, `"active":1`, `"active":0,"conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True","reason":"BackoffLimitExceeded"}]`)
	}, "failed after", "BackoffLimitExceeded")
	faulty(t, "blocked", "a terminal error", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return done(reconcile.TerminalError(l.Create(ctx, &corev1.Service{ObjectMeta: l.meta("no-ports")})))
		})
		l.start(l.widget())
		l.settle()
	}, "failed after", "spec.ports")
	faulty(t, "failing-reconcile", "of a child, in another controller", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(errors.Join(l.ensure(ctx, w, l.custom("Chart", "c")), l.setReady(ctx, w, false, "Waiting")))
		}, owns(l.custom("Chart", "")))
		control(l, l.custom("Chart", "c"), func(ctx context.Context, c custom) (ctrl.Result, error) {
			return done(errors.Join(l.setReady(ctx, c, false, "Installing"), errors.New("no such chart")))
		})
		l.start(l.widget())
		l.reconciles(6) // The Widget has three at most, so the Chart has begun to fail.
		l.watchFor(2 * time.Second)
	}, "stuck for", "└─ Chart", "no such chart")

	healthyBothWays(t, "a slow Pod", func(l *lab) {
		runSet(l, starting, rests, ownsSet)
		l.outlast()
		l.edit(l.statefulSet(), twoOfTwo)
		l.settle()
	})
	healthy(t, "a backup runs past the patience", func(l *lab) {
		l.options.Patience = time.Second
		runJob(l, `"active":1`)
	})
	healthy(t, "suspended", func(l *lab) {
		l.options.Patience = time.Second
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(l.setReady(ctx, w, false, "Suspended"))
		})
		l.start(set(l.widget(), "spec.suspend", true))
		l.watchFor(3 * time.Second)
	})
	healthyBothWays(t, "only labels Pods", func(l *lab) {
		l.options.Patience = time.Second
		control(l, &corev1.Pod{}, func(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
			if annotated(pod) {
				return done(nil)
			}
			return done(l.Patch(ctx, annotate(clone(pod), "done", "yes"), client.MergeFrom(pod)))
		})
		l.start(l.pod("p"))
		l.edit(l.pod("p"), imagePull)
		l.watchFor(3 * time.Second)
	})
	healthy(t, "an error while the child is on its way", func(l *lab) {
		runSet(l, starting, func(ready bool, err error) (ctrl.Result, error) {
			if !ready {
				err = errors.New("not ready yet")
			}
			return done(err)
		}, ownsSet)
		l.outlast()
	})
}

func TestNeverWoken(t *testing.T) {
	t.Parallel()
	faulty(t, "missed-wakeup", "a Secret appears", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(l.setReady(ctx, w, l.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: "tls"}, &corev1.Secret{}) == nil, "Waiting"))
		})
		l.start(l.widget())
		l.settle()
		l.create(&corev1.Secret{ObjectMeta: l.meta("tls")})
		l.watchFor(2 * time.Second)
	}, "stuck for", "was missing, and exists by now", "does not watch Secret")
	faulty(t, "missed-wakeup", "a child's status is filtered", func(l *lab) {
		runSet(l, "", rests, owns(&appsv1.StatefulSet{}), byGeneration)
		l.settle()
		l.edit(l.statefulSet(), twoOfTwo)
		l.watchFor(2 * time.Second)
	}, "is ready by now", "that event queued nothing")
}

func TestAbandoned(t *testing.T) {
	t.Parallel()
	provision := func(l *lab, end func(bool, error) (ctrl.Result, error)) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return end(false, errors.Join(l.ensure(ctx, w, l.configMap("c")), l.setReady(ctx, w, false, "Provisioning")))
		})
		l.start(l.widget())
	}
	faulty(t, "abandoned", "forgets to requeue", func(l *lab) {
		provision(l, rests)
		l.outlast()
	}, "stuck for", "Ready is False (Provisioning)", "no reconcile is due", "Last tried", "ConfigMap")
	faulty(t, "abandoned", "stuck since before a restart", func(l *lab) {
		provision(l, rests)
		l.settle()
		l.stop()
		l.must(os.Remove(l.file))
		control(l, l.widget(), func(context.Context, custom) (ctrl.Result, error) { return done(nil) })
		l.start()
		l.watchFor(3 * time.Second)
	}, "Provisioning")
	faultyBothWays(t, "abandoned", "polls past the patience", func(l *lab) {
		l.options.Patience = 2 * time.Second
		provision(l, polls)
		l.watchFor(3 * time.Second)
	}, "(proven)", "nothing moves")
	healthyBothWays(t, "polls an outside system", func(l *lab) {
		provision(l, polls)
		l.outlast()
	})
}

func TestFailingReconcile(t *testing.T) {
	t.Parallel()
	faulty(t, "failing-reconcile", "nil dereference", func(l *lab) {
		control(l, &appsv1.Deployment{}, func(_ context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			return done(fmt.Errorf("%d", *d.Status.CollisionCount))
		})
		l.start(l.deployment())
		l.reconciles(3)
	}, "nil pointer dereference", "diagnose/rollouts_test.go:", "stuck for")
	needsConfig := func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return done(l.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: "c"}, &corev1.ConfigMap{}))
		})
		l.start(l.widget())
	}
	faulty(t, "failing-reconcile", "mended, and asleep", func(l *lab) {
		needsConfig(l)
		l.reconciles(12)
		l.create(l.configMap("c"))
		l.watchFor(2 * time.Second)
	}, "(proven)", `ConfigMap "c" not found`, "exists by now, and the controller is asleep for", "watch ConfigMap")
	faulty(t, "failing-reconcile", "the cache hides the child", func(l *lab) {
		l.selectors = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(labels.Set{"ours": "true"})}}
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if err := l.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: "c"}, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
				return done(err)
			}
			return done(l.Create(ctx, owned(w, l.configMap("c"))))
		})
		l.start(l.configMap("c"), l.widget())
		l.reconciles(10)
	}, "the cache hides it", "selector")
	healthy(t, "a burst that recovers", func(l *lab) {
		needsConfig(l)
		l.reconciles(8)
		l.create(l.configMap("c"))
		l.reconciles(1)
	})
}
