package diagnose_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/explain"
	"github.com/reconciletrace/reconciletrace/model"
	"github.com/reconciletrace/reconciletrace/trace"
)

func storyOf(t *testing.T, recording *model.Recording, object string, opts explain.Options) explain.Story {
	t.Helper()
	selector, err := diagnose.ParseSelector(object)
	if err != nil {
		t.Fatal(err)
	}
	story, err := explain.Object(recording, selector, opts)
	if err != nil {
		t.Fatal(err)
	}
	return story
}

// tells checks an object's story, and what it ends up waiting for.
func tells(t *testing.T, name, object string, waits []string, play func(*lab), phrases ...string) {
	t.Run(name, func(t *testing.T) {
		story := storyOf(t, record(t, play).recording, object, explain.Options{})
		text := render(t, story)
		t.Log(text)
		var got []string
		for _, w := range story.Waiting {
			got = append(got, w.For)
		}
		if !slices.Equal(got, waits) {
			t.Errorf("waits for %q, want %q", got, waits)
		}
		wantPhrases(t, text, phrases...)
	})
}

func TestExplain(t *testing.T) {
	t.Parallel()
	tells(t, "across controllers and a restart", "configmap/c", nil, func(l *lab) {
		add := func() {
			control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
				return done(client.IgnoreAlreadyExists(l.Create(ctx, owned(w, l.configMap("c")))))
			}, named("parent"))
			control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
				if annotated(cm) {
					return done(nil)
				}
				return done(l.Update(ctx, annotate(cm, "done", "yes")))
			}, named("child"))
		}
		add()
		l.start(l.widget())
		await(l, l.configMap("c"), annotated)
		l.settle()
		l.stop()
		add()
		l.start()
		l.reconciles(2)
	}, "parent: reconcile of Widget", "Create ConfigMap", "child: reconcile", `stored metadata.annotations["done"]`,
		"our own update of ConfigMap", "another process takes part", "start-up list", "converged after 1 write", "Waiting for nothing")

	tells(t, "backoff", "WIDGET/w", []string{"backoff"}, func(l *lab) {
		l.tracing.WholeMessages = true
		control(l, l.widget(), func(context.Context, custom) (ctrl.Result, error) { return done(errors.New("no \x1b[2Jquorum")) })
		l.start(l.widget())
		l.reconciles(8)
	}, "more like it", "retry after a backoff of", "a backoff until", `no \x1b[2Jquorum`)

	tells(t, "filtered event and timer", "Widget/w", []string{"timer", "filtered-event"}, func(l *lab) {
		control(l, l.widget(), func(context.Context, custom) (ctrl.Result, error) { return ctrl.Result{RequeueAfter: time.Hour}, nil }, byGeneration)
		l.start(l.widget())
		l.reconciles(1)
		l.touch(l.widget())
		l.awaitRecorded("filtered Widget")
	}, "RequeueAfter 1h0m0s", `metadata.annotations["probe"] added, by "rival"`)

	tells(t, "busy worker", "ConfigMap/c", []string{"worker"}, func(l *lab) {
		l.tracing.StallAfter = time.Second
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, _ *corev1.ConfigMap) (ctrl.Result, error) { return done(work(ctx, time.Hour)) })
		l.start(l.configMap("hog"))
		l.until(func() bool { return l.running.Load() > 0 })
		l.create(l.configMap("c"))
		l.awaitRecorded("rtrace.queued")
	}, "a busy worker", "/hog")

	tells(t, "finalizer", "Widget/w", []string{"finalizer"}, func(l *lab) {
		control(l, l.widget(), func(context.Context, custom) (ctrl.Result, error) { return done(nil) })
		w := l.widget()
		w.SetFinalizers([]string{"example.com/theirs"})
		l.create(w)
		l.must(l.rival.Delete(l.Context(), w))
		l.start()
		l.reconciles(1)
	}, `finalizer "example.com/theirs", added by "rival"`)

	tells(t, "lost write", "Pod/p", []string{"pending", "event"}, func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			pod := l.pod("p")
			if err := l.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil {
				return done(err)
			}
			trace.Pending(ctx, pod, "config", "a", "b")
			l.touch(pod)
			_ = l.Update(ctx, annotate(pod, "done", "yes"))
			return done(nil)
		})
		l.start(l.pod("p"), l.widget())
		l.settle()
	}, `conflict, lost to "rival"`, "swallowed-failure", "no reconcile is due")
}
