package demo_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/compare"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/model"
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

func play(t *testing.T, scenario demo.Scenario, faulty bool, params demo.Params) (demo.Outcome, *model.Recording) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "recording.jsonl")
	outcome, err := scenario.Play(t.Context(), admin, fmt.Sprint("test-", namespaces.Add(1)), faulty, params, demo.InProcess(admin, "--tracing-file="+file))
	if err != nil {
		t.Fatal(err)
	}
	recording, err := collector.Load(t.Context(), []string{file}, collector.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return outcome, recording
}

func rollouts(recording *model.Recording) compare.Sample {
	kinds, _ := compare.Describe(recording)
	if i := slices.IndexFunc(kinds, func(kind compare.Sample) bool { return kind.Name == "converge InstanceSet" }); i >= 0 {
		return kinds[i]
	}
	return compare.Sample{}
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, scenario := range demo.Scenarios {
		for side, faulty := range map[string]bool{"before": true, "after": false} {
			t.Run(scenario.Name+"/"+side, func(t *testing.T) {
				t.Parallel()
				params, want := demo.DefaultParams(), []string(nil)
				params.Rollouts, params.Timeout = 2, time.Minute
				if faulty {
					params.Timeout, want = 2*time.Second, []string{scenario.Rule}
				}
				outcome, recording := play(t, scenario, faulty, params)
				if outcome.Suffered != faulty {
					t.Errorf("suffered = %t: %s", outcome.Suffered, outcome.Summary)
				}
				if scenario.Name == "config-race" && rollouts(recording).Time.N != params.Rollouts {
					t.Errorf("want a sample for each rollout, got %+v", rollouts(recording))
				}
				report := diagnose.Run(recording, diagnose.Options{})
				var got []string
				for _, finding := range report.Findings {
					got = append(got, finding.Rule)
				}
				if !slices.Equal(got, want) || report.Empty() {
					var text strings.Builder
					_ = report.WriteText(&text)
					t.Errorf("findings %q, want %q:\n%s", got, want, &text)
				}
			})
		}
	}
}

// A patch wins only by not losing: with no rival, both ways do the same work.
func TestConfigRaceCounts(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		faulty bool
		rival  time.Duration
	}{"update, no rival": {true, 0}, "patch, no rival": {false, 0}, "patch, rival": {false, demo.DefaultParams().Rival}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			params := demo.DefaultParams()
			params.Rollouts, params.Rival, params.Timeout = 3, test.rival, time.Minute
			_, recording := play(t, demo.Scenarios[0], test.faulty, params)

			if got := rollouts(recording); got.Time.N != 3 || got.Counts.Actions != 9 || got.Counts.Conflicts != 0 {
				t.Errorf("want 3 rollouts with an action a Pod and no conflict, got %+v", got)
			}
			for _, reconcile := range recording.Reconciles {
				if reconcile.Steps == nil || len(reconcile.Steps.Actions) == 0 {
					continue
				}
				if s := reconcile.Steps.Schedules; len(s) != 1 || s[0].Decision != "InPlace" || s[0].Policy != "podUpdatePolicy=PreferInPlace" {
					t.Errorf("an action's decision is recorded as %+v", s)
				}
			}
			for _, call := range recording.Calls {
				if call.Object.Kind == "Pod" && !strings.Contains(fmt.Sprint(call.Changed()), demo.ConfigName) {
					t.Errorf("a Pod's write does not show the hash: %+v", call)
				}
			}
		})
	}
}

func TestRecordKeepsAUsersRecording(t *testing.T) {
	file := filepath.Join(t.TempDir(), "after.jsonl")
	utilruntime.Must(os.WriteFile(file, []byte("mine\n"), 0o600))
	_, err := demo.Scenarios[0].Record(t.Context(), demo.DefaultParams(), filepath.Dir(file))
	if text, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), "--out") || string(text) != "mine\n" {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}
