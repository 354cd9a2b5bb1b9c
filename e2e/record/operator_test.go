package record

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo"
)

func TestReferenceOperatorWithTracingOff(t *testing.T) {
	for name, rule := range map[string]string{"config-race": "lost-race", "resize": "discarded-write", "helm-upgrade": "ownership-drift"} {
		t.Run(name, func(t *testing.T) {
			before, after := play(t, name, true), play(t, name, false)
			if rules, text := findings(t, before); !slices.Equal(rules, []string{rule}) {
				t.Errorf("before the fix, want %s alone:\n%s", rule, text)
			}
			if rules, text := findings(t, after); len(rules) > 0 {
				t.Errorf("after the fix:\n%s", text)
			}
			t.Log(programs.Output(t, rtrace(t, "compare", before, after)))
		})
	}
}

// play runs a scenario with the operator's own binary under rtrace record, and returns the recording.
func play(t *testing.T, name string, faulty bool) string {
	t.Helper()
	scenario, err := demo.Find(name)
	check(t, err)
	namespace := name + map[bool]string{true: "-before", false: "-after"}[faulty]
	file, operator := filepath.Join(t.TempDir(), namespace+".jsonl"), programs.Build(t, "operator")
	outcome, err := scenario.Play(t.Context(), cluster.Config, namespace, faulty, demo.DefaultParams(), func(flags []string) (func() error, error) {
		stop := programs.Start(t, rtrace(t, append([]string{"record", "-o", file, "--", operator}, flags...)...))
		return func() error { stop(); return nil }, nil
	})
	check(t, err)
	if faulty && !outcome.Suffered {
		t.Fatalf("the fault did not show: %s", strings.TrimSpace(outcome.Summary))
	}
	return file
}
