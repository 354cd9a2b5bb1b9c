package diagnose_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func configMaps(l *lab, n int) (objects []client.Object) {
	for i := range n {
		objects = append(objects, l.configMap(fmt.Sprint("c", i)))
	}
	return objects
}

// work stands for a reconcile's own slow code.
func work(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *lab) awaitRecorded(phrase string) {
	l.Helper()
	l.until(func() bool {
		text, _ := os.ReadFile(l.file)
		return bytes.Contains(text, []byte(phrase))
	})
}

func TestStalled(t *testing.T) {
	t.Parallel()
	faulty(t, "stalled", "forbidden informer", func(l *lab) {
		l.tracing.StallAfter = time.Second
		l.restrict(readVerbs, "configmaps")
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			return done(l.Get(ctx, client.ObjectKeyFromObject(cm), &corev1.Secret{}))
		})
		l.start(configMaps(l, 3)...)
		l.awaitRecorded("Forbidden")
	}, "(proven)", "cached get Secret", `"list" and "watch"`, "2 keys waiting")
	faulty(t, "stalled", "hangs in its own code", func(l *lab) {
		l.tracing.StallAfter = 2 * time.Second
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) { return done(work(ctx, time.Hour)) })
		l.start(l.widget())
		l.awaitRecorded("stalled widget")
	}, "own code", "diagnose/capacity_test.go:")
	faulty(t, "stalled", "waits for a child that another's finalizer holds", func(l *lab) {
		l.tracing.StallAfter = 2 * time.Second
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			child := l.configMap("c")
			err := errors.Join(l.Get(ctx, client.ObjectKeyFromObject(child), child), l.Delete(ctx, child))
			return done(errors.Join(err, wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
				return l.Get(ctx, client.ObjectKeyFromObject(child), child) != nil, nil
			})))
		})
		held := l.configMap("c")
		held.Finalizers = []string{"example.com/theirs"}
		l.start(held, l.widget())
		l.awaitRecorded("stalled widget")
	}, "diagnose/capacity_test.go:", `/c (being deleted, held by finalizer "example.com/theirs" of "rival")`)
	faulty(t, "stalled", "starved by a busy key", func(l *lab) {
		l.tracing.StallAfter = 3 * time.Second
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			// Its requeue goes before the keys from the start-up list.
			return ctrl.Result{RequeueAfter: time.Nanosecond, Priority: new(1)}, work(ctx, 100*time.Millisecond)
		})
		l.start(configMaps(l, 50)...)
		l.awaitRecorded("rtrace.queued")
	}, "for a worker", "Workers held by", " objects from the informer's first list")

	faulty(t, "stalled", "more work than workers", func(l *lab) {
		l.tracing.StallAfter = 3 * time.Second
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			return poll(work(ctx, 300*time.Millisecond))
		})
		l.start(configMaps(l, 30)...)
		l.awaitRecorded("rtrace.queued")
	}, "(suspected)", "for a worker")

	healthy(t, "start-up backlog that drains", func(l *lab) {
		l.tracing.StallAfter = 2 * time.Second
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) {
			return done(work(ctx, 100*time.Millisecond))
		})
		l.start(configMaps(l, 30)...)
		l.until(func() bool { return l.finished.Load() == 30 })
	})
	healthy(t, "one slow call that succeeds", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) { return done(work(ctx, 6*time.Second)) })
		l.start(l.widget())
		l.settle()
	})
	healthy(t, "RequeueAfter time", func(l *lab) {
		l.tracing.StallAfter = time.Second
		control(l, l.widget(), func(context.Context, custom) (ctrl.Result, error) {
			return ctrl.Result{RequeueAfter: 2 * time.Second}, nil
		})
		l.start(l.widget())
		l.reconciles(2)
	})
}

func TestSurpriseInformer(t *testing.T) {
	t.Parallel()
	readOne := func(l *lab, n int, options ...option) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return done(l.Get(ctx, client.ObjectKeyFromObject(l.configMap("c0")), &corev1.ConfigMap{}))
		}, options...)
		l.start(append(configMaps(l, n), l.widget())...)
		l.settle()
	}
	faulty(t, "surprise-informer", "one Get loads all", func(l *lab) { readOne(l, 60) }, "loaded 60 objects", "shows 1 read", "capacity_test.go")
	healthy(t, "declared", func(l *lab) { readOne(l, 60, owns(&corev1.ConfigMap{})) })
	faulty(t, "surprise-informer", "every object is read", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(l.Get(ctx, client.ObjectKeyFromObject(w), &corev1.ConfigMap{}))
		})
		objects := configMaps(l, 60)
		for _, cm := range objects[:60] {
			objects = append(objects, l.custom("Widget", cm.GetName()))
		}
		l.start(objects...)
		l.until(func() bool { return l.finished.Load() == 60 })
	}, "(suspected)")
	healthy(t, "small", func(l *lab) { readOne(l, 5) })
}

func TestThrottled(t *testing.T) {
	t.Parallel()
	children := func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			for _, child := range configMaps(l, 9) {
				if err := l.Create(ctx, child); err != nil {
					return done(err)
				}
			}
			return done(nil)
		})
		l.start(l.widget())
		l.reconciles(1)
	}
	faulty(t, "throttled", "rate limiter", func(l *lab) {
		l.config.QPS, l.config.Burst = 3, 1
		children(l)
	}, "rate limiter", "create ConfigMap, 9 times", "capacity_test.go")
	faulty(t, "throttled", "a clientset's rate limiter", func(l *lab) {
		cfg := rest.CopyConfig(l.config)
		cfg.QPS, cfg.Burst = 3, 1
		secrets := kubernetes.NewForConfigOrDie(cfg).CoreV1().Secrets(l.namespace)
		control(l, l.widget(), func(ctx context.Context, _ custom) (_ ctrl.Result, err error) {
			for range 6 {
				_, err = secrets.List(ctx, metav1.ListOptions{})
			}
			return done(err)
		})
		l.start(l.widget())
		l.reconciles(1)
	}, "clientset", "capacity_test.go")
	faulty(t, "throttled", "429s", func(l *lab) {
		busy := firstTimes(3)
		l.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodPost && busy() {
					return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Body: http.NoBody, Request: req}, nil
				}
				return next.RoundTrip(req)
			})
		})
		children(l)
	}, "3 answers of 429", "FlowSchema")

	healthy(t, "within the burst", func(l *lab) {
		l.config.QPS, l.config.Burst = 3, 20
		children(l)
	})
	healthy(t, "start-up burst", func(l *lab) {
		l.config.QPS, l.config.Burst = 10, 2
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			return done(l.Update(ctx, annotate(cm, "done", "yes")))
		}, byGeneration)
		l.start(configMaps(l, 20)...)
		l.until(func() bool { return l.finished.Load() == 20 })
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
