package record

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/middleware"
)

const queues = `
{apiVersion: v1, kind: Namespace, metadata: {name: queues}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: prod}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func queue() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Queue"}}
}

// startReplica runs an operator that gives each Queue a StatefulSet, and never reads a Pod.
func (w *world) startReplica(pod string) {
	address := programs.FreeAddress(w)
	mgr, err := middleware.NewManager(w.cluster.Config, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		LeaderElection: true, LeaderElectionID: "queue-operator", LeaderElectionNamespace: "queues",
	}, middleware.Options{Listen: address})
	check(w.T, err)
	c := mgr.GetClient()
	check(w.T, ctrl.NewControllerManagedBy(mgr).For(queue()).Owns(&appsv1.StatefulSet{}).Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		q, set := queue(), &appsv1.StatefulSet{}
		if err := c.Get(ctx, req.NamespacedName, q); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if err := c.Get(ctx, req.NamespacedName, set); !apierrors.IsNotFound(err) {
			return ctrl.Result{RequeueAfter: 30 * time.Second}, err
		}
		image, _, _ := unstructured.NestedString(q.Object, "spec", "image")
		err := errors.Join(yaml.Unmarshal([]byte(workload("StatefulSet", req.Namespace, req.Name, image, "")), set), ctrl.SetControllerReference(q, set, c.Scheme()))
		return ctrl.Result{}, errors.Join(err, client.IgnoreAlreadyExists(c.Create(ctx, set)))
	})))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(w.Context()) }()
	w.Cleanup(func() { <-stopped })
	w.ports.Store(pod+":7464", address)
}

// reader is a user whose every request is written down.
type reader struct {
	*testing.T
	kubeconfig string
	mu         sync.Mutex
	requests   []string
}

func (w *world) newReader() *reader {
	user, err := w.cluster.User("reader")
	check(w.T, err)
	user.NextProtos = []string{"http/1.1"} // A port-forward is an upgrade.
	transport, err := rest.TransportFor(user)
	check(w.T, err)
	server, err := url.Parse(user.Host)
	check(w.T, err)
	r := &reader{T: w.T, kubeconfig: filepath.Join(w.TempDir(), "reader")}
	front := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(p *httputil.ProxyRequest) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, p.In.Method+" "+p.In.URL.Path)
		p.SetURL(server)
	}})
	w.Cleanup(front.Close)
	check(w.T, localcluster.WriteKubeconfig(&rest.Config{Host: front.URL}, r.kubeconfig))
	return r
}

func (r *reader) run(args ...string) programs.Result {
	cmd := rtrace(r.T, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+r.kubeconfig)
	return programs.Run(r, cmd)
}

// says waits until a command prints some phrases.
func (r *reader) says(args string, phrases ...string) (result programs.Result) {
	r.Helper()
	programs.Eventually(r, func() error {
		result = r.run(strings.Fields(args)...)
		if i := slices.IndexFunc(phrases, func(phrase string) bool { return !strings.Contains(result.Stdout+result.Stderr, phrase) }); i >= 0 {
			return fmt.Errorf("rtrace %s does not say %q: %+v", args, phrases[i], result)
		}
		return nil
	})
	return result
}

func (r *reader) takeRequests() (requests []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

// grant gives the reader the role of that name in the manual.
func (w *world) grant(role string) {
	manual, err := os.ReadFile(filepath.Join(programs.Root(), "docs/cluster.md"))
	check(w.T, err)
	_, roles, _ := strings.Cut(string(manual), "```yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	w.must(roles, "apply", "-f", "-")
	w.must("", "create", "clusterrolebinding", role, "--clusterrole", role, "--user", "reader")
}

func TestAskingARunningOperator(t *testing.T) {
	const operator = "k8s://queues/queue-operator"
	w := newWorld(t)
	user := w.newReader()
	w.must(queues+strings.Replace(workload("Deployment", "queues", "queue-operator", "app:0s", ""), "image:", "args: [--tracing-listen=127.0.0.1:7464], image:", 1)+
		workload("Deployment", "queues", "untraced", "app:0s", "")+workload("Deployment", "queues", "broken", "missing:1", ""), "apply", "-f", "-")
	w.must("", "rollout", "status", "--timeout=1m", "-n", "queues", "deployment/queue-operator")
	var pods corev1.PodList
	check(t, w.List(t.Context(), &pods, client.MatchingLabels{"app": "queue-operator"}))
	w.startReplica(pods.Items[0].Name)
	w.must("{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: prod, name: orders}, spec: {image: 'missing:4.1.O'}}", "apply", "-f", "-")

	user.says("diagnose "+operator, `you need "get" on deployments`)
	w.grant("rtrace-cluster")
	user.says("diagnose "+operator, `you need "create" on pods/portforward`)
	w.must("", "delete", "clusterrolebinding", "rtrace-cluster")
	w.grant("rtrace-ask")
	user.says("diagnose k8s://queues/absent", `"absent" not found`)
	user.says("diagnose k8s://queues", "k8s://NAMESPACE/DEPLOYMENT")
	user.says("diagnose k8s://queues/broken", "no running Pod")
	user.says("diagnose k8s://queues/untraced", "add --tracing-listen=")
	user.says("diagnose k8s://queues/pod/"+pods.Items[1].Name, "does not answer on port 7464")
	user.says("diagnose "+operator, "left out the Pod "+pods.Items[1].Name, "not allowed to list statefulsets.apps in prod", "└─ StatefulSet prod/orders")

	w.startReplica(pods.Items[1].Name)
	w.grant("rtrace-cluster")
	user.says("diagnose k8s://queues/pod/"+pods.Items[1].Name, "no controller ran", "a standby")
	var pod corev1.Pod
	check(t, w.Get(t.Context(), client.ObjectKey{Namespace: "prod", Name: "orders-0"}, &pod))
	check(t, w.Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "leak"}, Type: "Warning", Reason: "Failed", Message: "pull with password MARKER",
		InvolvedObject: corev1.ObjectReference{Namespace: "prod", UID: pod.UID},
	}))
	answer := user.says("diagnose "+operator, "stuck for", "   └─ Pod prod/orders-0", "ImagePullBackOff, image missing:4.1.O", "is woken when the StatefulSet changes", "blocked (proven)")
	if t.Log("\n" + answer.Stdout); answer.Status != 1 || answer.Stderr != "" {
		t.Errorf("got %+v", answer)
	}

	saved, bare := filepath.Join(t.TempDir(), "saved.jsonl"), filepath.Join(t.TempDir(), "bare.jsonl")
	user.says("save "+operator+" -o "+saved, "Saved")
	user.says("save "+operator+" --cluster=false -o "+bare, "Saved")
	user.says("diagnose --cluster "+bare, "ImagePullBackOff")
	allowed := regexp.MustCompile(`^GET .*/(deployments|statefulsets|pods|events|persistentvolumeclaims)(/[^/]+)?$|/portforward$`)
	for _, request := range user.takeRequests() {
		if !allowed.MatchString(request) {
			t.Errorf("rtrace sent %s", request)
		}
	}
	if text, err := os.ReadFile(saved); err != nil || strings.Contains(string(text), "MARKER") {
		t.Errorf("an Event's message was saved (%v)", err)
	}

	user.says("diagnose "+saved, "stuck for", "ImagePullBackOff")
	user.says("diagnose "+bare, "in progress", "--cluster looks them up")
	user.says("explain --object pod/orders-0 "+saved, "ImagePullBackOff")
	user.says("compare "+saved+" "+bare, "converge Queue")
	user.says("report "+bare+" -o "+filepath.Join(t.TempDir(), "report.html"), "report.html")
	if requests := user.takeRequests(); len(requests) > 0 {
		t.Errorf("without --cluster, rtrace sent %q", requests)
	}
}
