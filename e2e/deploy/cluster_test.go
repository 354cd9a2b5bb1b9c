// Package deploy tests deploy/ and the dashboard and alert rules, as far as that goes without a
// container engine or Grafana.
package deploy

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
)

func startCluster(t *testing.T, opts localcluster.Options) *rest.Config {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	cluster, err := localcluster.Start(t.Context(), opts)
	programs.Must(t, err)
	t.Cleanup(func() { programs.Must(t, cluster.Stop()) })
	return cluster.Config
}

// as makes a command that talks to the cluster with cfg's credentials.
func as(t *testing.T, cfg *rest.Config, program string, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	programs.Must(t, localcluster.WriteKubeconfig(cfg, kubeconfig))
	cmd := programs.In(programs.Root(), program, append([]string{"--kubeconfig=" + kubeconfig}, args...)...)
	cmd.Env = append(cmd.Environ(), "HOME="+home) // for kubectl's cache
	return cmd
}

// play runs a scenario. Without the fault it must go well, however long that takes.
func play(t *testing.T, cfg *rest.Config, name, namespace string, faulty bool, operator demo.Operator) {
	t.Helper()
	scenario, err := demo.Find(name)
	programs.Must(t, err)
	params := demo.DefaultParams()
	params.Timeout, params.Action = time.Minute, 200*time.Millisecond
	if faulty {
		params.Rollouts, params.Timeout = 1, 5*time.Second
	}
	outcome, err := scenario.Play(t.Context(), cfg, namespace, faulty, params, operator)
	programs.Must(t, err)
	if outcome.Suffered != faulty {
		t.Fatalf("%s, faulty=%t: %s", name, faulty, outcome.Summary)
	}
}
