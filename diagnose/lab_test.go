package diagnose_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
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
	"k8s.io/client-go/tools/clientcmd"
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
	"github.com/reconciletrace/reconciletrace/internal/proxy"
	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/model"
)

// lab is one scenario's namespace, traced manager and rival.
type lab struct {
	*testing.T
	// Client is the operator's; rival writes as "rival", untraced.
	client.Client
	rival           client.Client
	namespace, file string
	// outside is true where the operator is untraced, behind the recording proxy.
	outside bool
	// These may be changed until the first controller is added.
	config    *rest.Config
	tracing   middleware.Options
	resync    *time.Duration
	selectors map[client.Object]cache.ByObject
	elect     bool
	// options are for the diagnosis of recording, which is set once the scenario is over.
	options   diagnose.Options
	recording *model.Recording

	mgr             manager.Manager
	stop, stopProxy func()
	finished        atomic.Int64
	lastEnd         atomic.Pointer[time.Time]
	running         atomic.Int64
	// lagging is the resource whose watch events are held back.
	lagging atomic.Value
	// watches holds the body of each.
	watches sync.Map
}

// record plays a scenario.
func record(t *testing.T, play func(*lab)) *lab {
	t.Parallel()
	l := &lab{T: t, options: diagnose.Options{All: true}, stop: func() {}, stopProxy: func() {}}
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
	l.file, l.outside = filepath.Join(t.TempDir(), "recording.jsonl"), strings.Contains(t.Name(), "from_outside")

	func() {
		defer func() {
			l.stop()
			l.stopProxy()
		}()
		play(l)
	}()
	l.recording, err = collector.Load(t.Context(), []string{l.file}, collector.Options{})
	l.must(err)
	return l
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
	if l.outside {
		cfg = l.startProxy()
	} else {
		l.tracing.File = l.file
	}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return laggingWatches{next, l} })
	var err error
	l.mgr, err = middleware.NewManager(cfg, ctrl.Options{
		Scheme:         testScheme(),
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: new(true)},
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{l.namespace: {}}, SyncPeriod: l.resync, ByObject: l.selectors},
		LeaderElection: l.elect, LeaderElectionID: "leader", LeaderElectionNamespace: l.namespace,

		Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	}, l.tracing)
	l.must(err)
	l.Client = l.mgr.GetClient()
	l.addBystander()
	return l.mgr
}

func (l *lab) startProxy() *rest.Config {
	ready, stopped := make(chan string), make(chan error, 1)
	session := proxy.Session{Cluster: l.config, File: l.file, Ready: func(kubeconfig string) { ready <- kubeconfig }}
	ctx, cancel := context.WithCancel(l.Context())
	go func() {
		_, _, err := session.Run(ctx)
		stopped <- err
		close(ready)
	}()
	l.stopProxy = func() {
		cancel()
		if err := <-stopped; err != nil {
			l.Error(err)
		}
	}
	kubeconfig, err := os.ReadFile(<-ready)
	l.must(err)
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	l.must(err)
	cfg.UserAgent, cfg.QPS = l.config.UserAgent, l.config.QPS
	return cfg
}

type option = func(*builder.Builder)

// control adds a controller that reads its object and hands it to do.
func control[T client.Object](l *lab, kind T, do func(context.Context, T) (ctrl.Result, error), options ...option) {
	b := ctrl.NewControllerManagedBy(l.manager()).For(kind)
	for _, apply := range options {
		apply(b)
	}
	c := l.mgr.GetClient()
	l.must(b.Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		l.running.Add(1)
		defer func() {
			l.lastEnd.Store(new(time.Now()))
			l.finished.Add(1)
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
	n += l.finished.Load()
	l.until(func() bool { return l.finished.Load() >= n })
}

// quietFor waits until the controllers have reconciled, and then rested for d.
func (l *lab) quietFor(d time.Duration) {
	l.Helper()
	since := time.Now()
	l.until(func() bool {
		at := l.lastEnd.Load()
		return at != nil && l.running.Load() == 0 && time.Since(*at) > d && time.Since(since) > d
	})
}

func (l *lab) settle() {
	l.Helper()
	l.quietFor(400 * time.Millisecond)
}

// await waits until the stored object finished a test.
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
	patch = fmt.Sprintf(patch, args...)
	raw := client.RawPatch(types.MergePatchType, []byte(patch))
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
