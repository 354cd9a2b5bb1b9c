// Package operator_test runs the reference operator's binary with the real programs around it.
package operator_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/model"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

var (
	admin      *rest.Config
	namespaces atomic.Int64
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	cluster, err := localcluster.Start(context.Background(), localcluster.Options{CRDs: manifests.CRDs()})
	utilruntime.Must(err)
	admin = cluster.Config
	status := m.Run()
	utilruntime.Must(cluster.Stop())
	os.Exit(status)
}

// world is a namespace with a kubelet.
type world struct {
	*demo.Stage
	t                     *testing.T
	kubeconfig, recording string
}

func newWorld(t *testing.T, node kubelet.Options) world {
	t.Helper()
	t.Parallel()
	node.Namespace, node.Dir = fmt.Sprint("test-", namespaces.Add(1)), t.TempDir()
	stage, err := demo.NewStage(t.Context(), admin, node)
	w := world{stage, t, filepath.Join(t.TempDir(), "kubeconfig"), filepath.Join(t.TempDir(), "recording.jsonl")}
	w.must(err)
	t.Cleanup(stage.Kubelet.Stop)
	w.must(localcluster.WriteKubeconfig(admin, w.kubeconfig))
	return w
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) operator(flags ...string) *exec.Cmd {
	flags = append(flags, "--kubeconfig", w.kubeconfig, "--namespace", w.Namespace, "--tracing-file", w.recording)
	return localcluster.Command(context.Background(), programs.Build(w.t, "operator"), flags...)
}

func (w world) readySet(replicas int32) *api.InstanceSet {
	w.t.Helper()
	set := w.NewSet(demo.SetName, replicas)
	w.must(w.Client.Create(w.t.Context(), set))
	w.must(w.AwaitReady(w.t.Context(), set))
	return set
}

func (w world) request(parameters map[string]string) *api.OpsRequest {
	w.t.Helper()
	request, err := w.Reconfigure(w.t.Context(), demo.SetName, parameters)
	w.must(err)
	return request
}

// readBack checks that each database runs with the parameters, and returns the Pods' UIDs.
func (w world) readBack(parameters map[string]string) (uids []string) {
	w.t.Helper()
	pods, err := w.Pods(w.t.Context(), demo.SetName)
	w.must(err)
	for _, pod := range pods {
		uids = append(uids, string(pod.UID))
		for name, want := range parameters {
			if got, err := w.Kubelet.Parameter(w.t.Context(), pod.Name, name); got != want {
				w.t.Errorf("%s has %s = %q (%v), want %q", pod.Name, name, got, err, want)
			}
		}
	}
	return uids
}

func (w world) load() *model.Recording {
	w.t.Helper()
	recording, err := collector.Load(w.t.Context(), []string{w.recording}, collector.Options{})
	w.must(err)
	return recording
}
