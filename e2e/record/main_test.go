// Package record tests rtrace record with real programs on both sides of it.
package record

import (
	"context"
	"encoding/json"
	"log"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

var cluster *localcluster.Cluster

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	var err error
	if cluster, err = localcluster.Start(context.Background(), localcluster.Options{CRDs: manifests.CRDs()}); err != nil {
		log.Fatal(err)
	}
	cluster.Config.QPS = -1
	m.Run()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rtrace has a home of its own, and the test cluster as its only one.
func rtrace(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "admin")
	check(t, localcluster.WriteKubeconfig(cluster.Config, kubeconfig))
	cmd := localcluster.Command(context.Background(), programs.Build(t, "rtrace"), args...)
	cmd.Env = append(cmd.Environ(), "HOME="+home, "KUBECONFIG="+kubeconfig)
	return cmd
}

// findings gives the rules that diagnose names, and its text for a failure's message.
func findings(t *testing.T, file string) (rules []string, text string) {
	t.Helper()
	var report struct{ Findings []struct{ Rule string } }
	result := programs.Run(t, rtrace(t, "diagnose", "--format", "json", file))
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	for _, finding := range report.Findings {
		rules = append(rules, finding.Rule)
	}
	return rules, programs.Run(t, rtrace(t, "diagnose", file)).Stdout
}
