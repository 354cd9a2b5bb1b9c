package middleware_test

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/model"
)

// setup is how an operator is made. A test changes it before the manager exists.
type setup struct {
	namespace string
	config    *rest.Config
	manager   ctrl.Options
	options   middleware.Options
}

// operator is a traced manager on a namespace of its own.
type operator struct {
	ctrl.Manager
	client.Client
	setup
	t        *testing.T
	logs     lines
	requests lines
	shutdown func()
	jobs     chan event.GenericEvent
	job      chan func(context.Context)
}

type lines struct {
	mu   sync.Mutex
	text []string
}

func (l *lines) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, line)
}

func (l *lines) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = nil
}

func (l *lines) with(part string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.text), func(line string) bool { return !strings.Contains(line, part) })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newOperator(t *testing.T, changes ...func(*setup)) *operator {
	t.Helper()
	op := &operator{t: t}
	op.namespace = newNamespace(t)
	op.config = rest.CopyConfig(cluster.Config)
	op.options.File = filepath.Join(t.TempDir(), "trace.jsonl")
	op.manager = ctrl.Options{
		Scheme:     scheme,
		Logger:     funcr.New(func(_, args string) { op.logs.add(args) }, funcr.Options{}),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	for _, change := range changes {
		change(&op.setup)
	}
	if op.manager.Cache.DefaultNamespaces == nil {
		op.manager.Cache.DefaultNamespaces = map[string]cache.Config{op.namespace: {}}
	}
	op.config.UserAgent = "operator/1"
	op.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			op.requests.add(describeRequest(r))
			return next.RoundTrip(r)
		})
	})
	var err error
	op.Manager, err = middleware.NewManager(op.config, op.manager, op.options)
	must(t, err)
	op.Client = op.GetClient()
	return op
}

// describeRequest gives the request line, then the headers and the body.
func describeRequest(r *http.Request) string {
	var text strings.Builder
	query := r.URL.Query()
	query.Del("timeoutSeconds") // An informer picks these at random.
	query.Del("timeout")
	text.WriteString(r.Method + " " + r.URL.Path + "?" + query.Encode() + "\n")
	_ = r.Header.Write(&text)
	if r.GetBody != nil {
		body, _ := r.GetBody()
		_, _ = io.Copy(&text, body)
	}
	return text.String()
}

// writes lists the methods of the write requests so far.
func (op *operator) writes() (methods []string) {
	for _, request := range op.requests.with("/namespaces/" + op.namespace + "/") {
		if method, _, _ := strings.Cut(request, " "); method != http.MethodGet {
			methods = append(methods, method)
		}
	}
	return methods
}

func (op *operator) controller(name string, kind client.Object, opts ...builder.ForOption) *builder.Builder {
	return ctrl.NewControllerManagedBy(op.Manager).Named(name).For(kind, opts...)
}

// start runs the manager, with a controller "script" for run.
func (op *operator) start() *operator {
	op.t.Helper()
	op.jobs, op.job = make(chan event.GenericEvent), make(chan func(context.Context))
	must(op.t, ctrl.NewControllerManagedBy(op.Manager).Named("script").
		WatchesRawSource(source.Channel(op.jobs, &handler.EnqueueRequestForObject{})).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			op.job <- nil
			if hold := <-op.job; hold != nil {
				hold(ctx)
			}
			return reconcile.Result{}, nil
		})))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- op.Start(ctx) }()
	op.shutdown = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			op.t.Errorf("manager: %v", err)
		}
		if bugs := op.logs.with("Tracing hit a bug"); len(bugs) > 0 && op.options.TracerProvider == nil {
			op.t.Errorf("%s", bugs[0])
		}
	})
	op.t.Cleanup(op.shutdown)
	op.GetCache().WaitForCacheSync(ctx)
	return op
}

// run calls script, on the test's goroutine, with the context of a reconcile that lasts as long.
func (op *operator) run(script func(context.Context)) {
	op.jobs <- event.GenericEvent{Object: &Widget{ObjectMeta: named(op.namespace, "script")}}
	<-op.job
	contexts, finished := make(chan context.Context), make(chan struct{})
	defer close(finished)
	op.job <- func(ctx context.Context) {
		contexts <- ctx
		<-finished
	}
	script(<-contexts)
}

// read fills obj from the cache, once that has caught up with it.
func (op *operator) read(ctx context.Context, obj client.Object) {
	op.t.Helper()
	version, key := stored(op.t, obj).GetResourceVersion(), client.ObjectKeyFromObject(obj)
	eventually(op.t, "the cache", func() bool {
		return op.Get(context.Background(), key, obj) == nil && obj.GetResourceVersion() == version
	})
	must(op.t, op.Get(ctx, key, obj))
}

// stop ends the operator and returns what it recorded.
func (op *operator) stop() *model.Recording {
	op.t.Helper()
	op.shutdown()
	recording, err := collector.Load(context.Background(), []string{op.options.File}, collector.Options{})
	must(op.t, err)
	for _, process := range recording.Processes {
		if len(process.Gaps) > 0 && process.Dropped == 0 {
			op.t.Errorf("gaps though nothing was dropped: %+v", process.Gaps)
		}
	}
	return recording
}

// await waits until the running operator's file satisfies done.
func (op *operator) await(what string, done func(*model.Recording) bool) {
	op.t.Helper()
	var looked time.Time
	eventually(op.t, what, func() bool {
		if time.Since(looked) < 100*time.Millisecond {
			return false
		}
		recording, err := collector.Load(context.Background(), []string{op.options.File}, collector.Options{})
		looked = time.Now()
		return err == nil && done(recording)
	})
}

func callsNamed(recording *model.Recording, name string) []*model.Call {
	return slices.DeleteFunc(slices.Clone(recording.Calls), func(call *model.Call) bool { return call.SpanName() != name })
}

func reconcilesOf(recording *model.Recording, controller string) []*model.Reconcile {
	return slices.DeleteFunc(slices.Clone(recording.Reconciles), func(run *model.Reconcile) bool { return run.Controller != controller })
}

func only[T any](t *testing.T, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("got %d, want one: %+v", len(items), items)
	}
	return items[0]
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
