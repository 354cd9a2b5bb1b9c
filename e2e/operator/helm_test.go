package operator_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func TestHelmUpgrade(t *testing.T) {
	t.Parallel()
	for name, fixed := range map[string]bool{"before": false, "after": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, kubelet.Options{})
			programs.Start(t, w.operator(fmt.Sprint("--patch-metadata=", fixed)))
			helm := func(args ...string) *exec.Cmd {
				cmd := exec.Command(programs.Find(t, "helm"), append(args, "--kubeconfig", w.kubeconfig, "--namespace", w.Namespace)...)
				cmd.Env = []string{"HOME=" + t.TempDir()} // HELM_KUBE* could name another cluster
				return cmd
			}
			programs.Output(t, helm("install", "versions", "testdata/chart"))
			version := &api.ComponentVersion{ObjectMeta: w.Meta("redis")}
			w.must(w.Await(t.Context(), version, func() bool { return len(version.Finalizers) > 0 }))

			upgrade := programs.Run(t, helm("upgrade", "versions", "testdata/chart", "--set", "image=redis:8.2"))
			if fixed {
				if upgrade.Status != 0 {
					t.Fatalf("the upgrade failed: %s", upgrade.Stderr)
				}
				w.must(w.Await(t.Context(), version, func() bool { return version.Spec.Releases[0].Image == "redis:8.2" }))
			} else if upgrade.Status == 0 || !strings.Contains(upgrade.Stderr, `conflict with "operator"`) || !strings.Contains(upgrade.Stderr, ".spec.releases") {
				t.Errorf("want a conflict over spec.releases, got %+v", upgrade)
			}
			programs.Output(t, helm("uninstall", "versions"))
			w.must(w.AwaitGone(t.Context(), version))
		})
	}
}
