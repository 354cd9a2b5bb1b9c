package jaeger

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

// The set-up's operator and the stand-in kubelet run in this process.
func init() { log.SetLogger(logr.Discard()) }

// cluster is a real API server, on which the reference operator runs as a process.
type cluster struct {
	config     *rest.Config
	kubeconfig string
}

func startCluster(t *testing.T) cluster {
	t.Helper()
	programs.Build(t, "operator")
	local, err := localcluster.Start(t.Context(), localcluster.Options{CRDs: manifests.CRDs()})
	must(t, err)
	t.Cleanup(func() { must(t, local.Stop()) })
	c := cluster{local.Config, filepath.Join(t.TempDir(), "kubeconfig")}
	must(t, localcluster.WriteKubeconfig(c.config, c.kubeconfig))
	return c
}

func (c cluster) operator(t *testing.T, service string, flags ...string) *exec.Cmd {
	cmd := exec.Command(programs.Build(t, "operator"), append(flags, "--kubeconfig", c.kubeconfig)...)
	cmd.Env = append(os.Environ(), "OTEL_SERVICE_NAME="+service)
	return cmd
}

// race plays the config race as the service and in the namespace of a name. The operator of "before"
// has the fault; any other is left to settle. tracing ends with the path of the file.
func (c cluster) race(t *testing.T, name string, params demo.Params, tracing ...string) {
	t.Helper()
	_, err := demo.Scenarios[0].Play(t.Context(), c.config, name, name == "before", params, func(flags []string) (func() error, error) {
		stop := programs.Start(t, c.operator(t, name, slices.Concat(flags, tracing)...))
		return func() error {
			if name != "before" {
				awaitText(t, tracing[len(tracing)-1], `"converge InstanceSet"`)
			}
			stop()
			return nil
		}, nil
	})
	must(t, err)
}

// oneRollout has an action so much longer than the rival's period that a busy machine loses the race too.
func oneRollout() demo.Params {
	params := demo.DefaultParams()
	params.Rollouts, params.Action, params.Rival = 1, 300*time.Millisecond, 60*time.Millisecond
	return params
}
