package diagnose_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/middleware"
)

// faulty runs a controller that must give exactly one finding, of that rule, whose text has the phrases.
func faulty(t *testing.T, rule, name string, play func(*lab), phrases ...string) {
	t.Run("fault "+name, func(t *testing.T) {
		recording := record(t, play)
		report := diagnose.Run(recording, diagnose.Options{})
		text := render(t, report)
		if len(report.Findings) != 1 || report.Findings[0].Rule != rule {
			t.Fatalf("want one %s finding, got:\n%s\n%s", rule, text, stories(t, recording))
		}
		t.Log(text)
		wantPhrases(t, text, phrases...)
		checkEvidence(t, recording, report.Findings[0])
		checkGap(t, recording, rule)
	})
}

// healthy runs a look-alike, which must give no finding.
func healthy(t *testing.T, name string, play func(*lab)) {
	t.Run("healthy "+name, func(t *testing.T) {
		recording := record(t, play)
		if report := diagnose.Run(recording, diagnose.Options{}); len(report.Findings) > 0 || report.Reconciles == 0 {
			t.Fatalf("want reconciles and no finding, got:\n%s\n%s", render(t, report), stories(t, recording))
		}
	})
}

func render(t *testing.T, result interface{ WriteText(io.Writer) error }) string {
	t.Helper()
	var text strings.Builder
	if err := result.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func stories(t *testing.T, recording *collector.Recording) string {
	if len(recording.Reconciles) == 0 {
		return ""
	}
	story, err := diagnose.Explain(recording, diagnose.Selector{Kind: recording.Reconciles[0].Object.Kind, Name: recording.Reconciles[0].Object.Name}, diagnose.StoryOptions{})
	if err != nil {
		return err.Error()
	}
	story.Findings, story.Timeline = nil, story.Timeline[:min(12, len(story.Timeline))]
	return render(t, story)
}

// checkEvidence checks that a finding's first piece of evidence is a span of the recording.
func checkEvidence(t *testing.T, recording *collector.Recording, finding diagnose.Finding) {
	spans := map[diagnose.Evidence]bool{}
	add := func(s collector.Span) {
		spans[diagnose.Evidence{TraceID: s.TraceID.String(), SpanID: s.ID.String()}] = true
	}
	for _, call := range recording.Calls {
		add(call.Span)
	}
	for _, stall := range recording.Stalls {
		add(stall.Span)
	}
	for _, informer := range recording.Informers {
		add(informer.Span)
	}
	for _, pass := range recording.Reconciles {
		if add(pass.Span); pass.Steps != nil && len(pass.Steps.Pending) > 0 {
			add(pass.Steps.Pending[0].Span)
		}
	}
	if !spans[finding.Evidence[0]] || finding.Fix == "" || finding.Controller == "" || finding.Object.Kind == "" {
		t.Errorf("incomplete finding: %+v", finding)
	}
}

// checkGap checks that a rule which rests on something not happening is silent where spans are missing.
func checkGap(t *testing.T, recording *collector.Recording, rule string) {
	if !slices.Contains([]string{"swallowed-failure", "never-committed", "stuck-finalizer", "permanent-error", "missed-wakeup", "field-fight"}, rule) {
		return
	}
	recording.Processes[0].Gaps = []collector.Gap{{From: recording.Start, To: recording.End}}
	report := diagnose.Run(recording, diagnose.Options{Rules: []string{rule}})
	if text := render(t, report); len(report.Findings) > 0 || !strings.Contains(text, "Spans are missing") {
		t.Errorf("with a gap, got:\n%s", text)
	}
}

// lab is one scenario's namespace, traced manager and rival.
type lab struct {
	*testing.T
	// Client is the operator's; rival writes as "rival", untraced.
	client.Client
	rival     client.Client
	namespace string
	// These may be changed until the first controller is added.
	config  *rest.Config
	tracing middleware.Options
	resync  *time.Duration

	mgr      manager.Manager
	stop     func()
	passes   atomic.Int64
	lastPass atomic.Pointer[time.Time]
	running  atomic.Int64
	// lagging is the resource whose watch events are held back.
	lagging atomic.Value
}

func record(t *testing.T, play func(*lab)) *collector.Recording {
	t.Parallel()
	l := &lab{T: t, stop: func() {}}
	l.must(startCluster())
	l.config = rest.CopyConfig(cluster.Config)
	l.config.UserAgent, l.config.QPS = "rival", -1
	var err error
	l.rival, err = client.New(l.config, client.Options{Scheme: testScheme()})
	l.must(err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "lab-"}}
	l.must(l.rival.Create(t.Context(), namespace))
	l.namespace = namespace.Name
	l.config.UserAgent = "operator"
	l.tracing.File = filepath.Join(t.TempDir(), "recording.jsonl")

	func() {
		defer func() { l.stop() }()
		play(l)
	}()
	recording, err := collector.Load(t.Context(), []string{l.tracing.File}, collector.Options{})
	l.must(err)
	return recording
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) manager() manager.Manager {
	if l.mgr != nil {
		return l.mgr
	}
	cfg := rest.CopyConfig(l.config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return laggingWatches{next, l} })
	var err error
	l.mgr, err = middleware.NewManager(cfg, ctrl.Options{
		Scheme:     testScheme(),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{l.namespace: {}}, SyncPeriod: l.resync},
		Client:     client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	}, l.tracing)
	l.must(err)
	l.Client = l.mgr.GetClient()
	return l.mgr
}

type option = func(*builder.Builder)

// control adds a controller that reads its object and hands it to do.
func control[T client.Object](l *lab, kind T, do func(context.Context, T) (ctrl.Result, error), options ...option) {
	b := ctrl.NewControllerManagedBy(l.manager()).For(kind)
	for _, apply := range options {
		apply(b)
	}
	c := l.Client
	l.must(b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		l.running.Add(1)
		defer func() {
			l.lastPass.Store(new(time.Now()))
			l.passes.Add(1)
			l.running.Add(-1)
		}()
		obj := clone(kind)
		if err := c.Get(ctx, req.NamespacedName, obj); err != nil {
			return done(client.IgnoreNotFound(err))
		}
		return do(ctx, obj)
	})))
}

func named(name string) option       { return func(b *builder.Builder) { b.Named(name) } }
func owns(kind client.Object) option { return func(b *builder.Builder) { b.Owns(kind) } }
func byGeneration(b *builder.Builder) {
	b.WithEventFilter(predicate.GenerationChangedPredicate{})
}

func done(err error) (ctrl.Result, error) { return ctrl.Result{}, err }

// poll ends a reconcile that runs again soon.
func poll(err error) (ctrl.Result, error) {
	if err != nil {
		return done(err)
	}
	return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
}

// start creates objects, then starts the manager.
func (l *lab) start(objects ...client.Object) {
	l.create(objects...)
	mgr := l.manager()
	ctx, cancel := context.WithCancel(l.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	l.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			l.Error(err)
		}
		l.mgr = nil
	})
}

func (l *lab) create(objects ...client.Object) {
	for _, obj := range objects {
		// The server tracks managers only from an object's first field on.
		obj.SetLabels(map[string]string{"lab": "true"})
		l.must(l.rival.Create(l.Context(), obj))
	}
}

func (l *lab) until(condition func() bool) {
	l.Helper()
	l.must(wait.PollUntilContextTimeout(l.Context(), 20*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return condition(), nil }))
}

// reconciles waits for n more.
func (l *lab) reconciles(n int64) {
	l.Helper()
	n += l.passes.Load()
	l.until(func() bool { return l.passes.Load() >= n })
}

// quietFor waits until the controllers have reconciled, and then rested for d.
func (l *lab) quietFor(d time.Duration) {
	l.Helper()
	since := time.Now()
	l.until(func() bool {
		at := l.lastPass.Load()
		return at != nil && l.running.Load() == 0 && time.Since(*at) > d && time.Since(since) > d
	})
}

func (l *lab) settle() {
	l.Helper()
	l.quietFor(400 * time.Millisecond)
}

// await waits until the stored object passes a test.
func await[T client.Object](l *lab, obj T, test func(T) bool) {
	l.Helper()
	l.until(func() bool {
		stored := clone(obj)
		return l.rival.Get(l.Context(), client.ObjectKeyFromObject(obj), stored) == nil && test(stored)
	})
}

func (l *lab) awaitGone(obj client.Object) {
	l.Helper()
	l.until(func() bool {
		return apierrors.IsNotFound(l.rival.Get(l.Context(), client.ObjectKeyFromObject(obj), clone(obj)))
	})
}

// edit has the rival merge a patch into an object. It may be called from a reconcile.
func (l *lab) edit(obj client.Object, patch string, args ...any) {
	raw := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...))
	var err error
	if strings.HasPrefix(patch, `{"status"`) {
		err = l.rival.Status().Patch(l.Context(), clone(obj), raw)
	} else {
		err = l.rival.Patch(l.Context(), clone(obj), raw)
	}
	if err != nil {
		l.Error(err)
	}
}

// touch has the rival change an annotation that nobody else cares about.
func (l *lab) touch(obj client.Object) {
	l.edit(obj, `{"metadata":{"annotations":{"probe":"%d"}}}`, time.Now().UnixNano())
}

// restrict runs the operator as a user who may use only some verbs, on some core resources.
func (l *lab) restrict(verbs []string, resources ...string) {
	l.grant(verbs, resources...)
	var err error
	l.config, err = cluster.User(l.namespace)
	l.must(err)
	l.config.UserAgent = "operator"
}

func (l *lab) grant(verbs []string, resources ...string) {
	name := l.meta(strings.Join(slices.Concat(verbs, resources), "-"))
	l.create(&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: resources, Verbs: verbs}}},
		&rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: l.namespace}}})
	l.until(func() bool {
		review := &authv1.SubjectAccessReview{Spec: authv1.SubjectAccessReviewSpec{
			User: l.namespace, ResourceAttributes: &authv1.ResourceAttributes{Namespace: l.namespace, Verb: verbs[0], Resource: resources[0]},
		}}
		return l.rival.Create(l.Context(), review) == nil && review.Status.Allowed
	})
}

// laggingWatches makes a cache as stale as a busy cluster does, for as long as a scenario needs.
type laggingWatches struct {
	http.RoundTripper
	lab *lab
}

func (w laggingWatches) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.RoundTripper.RoundTrip(req)
	if err == nil && req.URL.Query().Has("watch") {
		resp.Body = laggingBody{resp.Body, req, w.lab}
	}
	return resp, err
}

type laggingBody struct {
	io.ReadCloser
	req *http.Request
	lab *lab
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_ = wait.PollUntilContextCancel(b.req.Context(), 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return b.lab.lagging.Load() != path.Base(b.req.URL.Path), nil
	})
	return n, err
}
