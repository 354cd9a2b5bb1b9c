package record

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
)

// row is a part of compare's JSON.
type row struct {
	Name          string
	Before, After struct {
		Time   struct{ N, Unfinished int }
		Counts struct{ Writes, Conflicts int }
	}
}

func TestReferenceOperatorWithTracingOff(t *testing.T) {
	for _, tt := range []struct {
		scenario, rule, fixedWrite, convergence string
		conflicts                               int
	}{
		{"config-race", "lost-race", "patch Pod", "converge InstanceSet", 3},
		{"resize", "discarded-write", "patch Pod", "converge InstanceSet", 0},
		{"helm-upgrade", "ownership-drift", "patch ComponentVersion", "converge ComponentVersion", 0},
	} {
		t.Run(tt.scenario, func(t *testing.T) {
			before, after := play(t, tt.scenario, true), play(t, tt.scenario, false)
			if rules, text := findings(t, before); !slices.Equal(rules, []string{tt.rule}) {
				t.Errorf("before the fix, want %s alone:\n%s", tt.rule, text)
			}
			if rules, text := findings(t, after); len(rules) > 0 {
				t.Errorf("after the fix:\n%s", text)
			}
			t.Log(programs.Output(t, rtrace(t, "compare", before, after)))
			var result struct{ Convergences, Spans []row }
			check(t, json.Unmarshal([]byte(programs.Output(t, rtrace(t, "compare", "--format", "json", before, after))), &result))
			i := slices.IndexFunc(result.Spans, func(r row) bool { return r.Name == tt.fixedWrite })
			// On the wire, a locked patch may conflict before the guarded one lands.
			if i < 0 || result.Spans[i].Before.Counts.Writes > 0 || 2*result.Spans[i].After.Counts.Conflicts > result.Spans[i].After.Counts.Writes {
				t.Errorf("compare does not show %q after the fix alone, with every change landing", tt.fixedWrite)
			}
			if !slices.ContainsFunc(result.Convergences, func(r row) bool {
				return r.Name == tt.convergence && r.After.Time.N > 0 && r.After.Time.Unfinished == 0 && r.Before.Counts.Conflicts >= tt.conflicts
			}) {
				t.Errorf("compare does not show %q finishing after the fix", tt.convergence)
			}
		})
	}
}

// play runs a scenario with the operator's own binary under rtrace record, and returns the folder
// of its recordings: one for each start of the operator.
func play(t *testing.T, name string, faulty bool) string {
	t.Helper()
	scenario, err := demo.Find(name)
	check(t, err)
	namespace := name + map[bool]string{true: "-before", false: "-after"}[faulty]
	folder, operator, starts := t.TempDir(), programs.Build(t, "operator"), 0
	params := demo.DefaultParams()
	params.Rollouts = 2
	if !faulty {
		params.Timeout = time.Minute // It is sure to finish, however busy the machine is.
	}
	outcome, err := scenario.Play(t.Context(), cluster.Config, namespace, faulty, params, func(flags []string) (func() error, error) {
		starts++
		file := filepath.Join(folder, strconv.Itoa(starts)+".jsonl")
		stop := programs.Start(t, rtrace(t, append([]string{"record", "-o", file, "--", operator}, flags...)...))
		return func() error { stop(); return nil }, nil
	})
	check(t, err)
	if faulty && !outcome.Suffered {
		t.Fatalf("the fault did not show: %s", outcome.Summary)
	}
	return folder
}
