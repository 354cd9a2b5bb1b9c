package compare

import (
	"strings"
	"testing"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// waitingOn makes each rollout work for a while, then wait on a child in some condition for the rest of its time.
func waitingOn(condition model.Condition, worked time.Duration, rec *model.Recording) *model.Recording {
	for _, r := range rec.Rollouts {
		chain := []model.Link{{Object: &model.Object{Kind: "Pod"}, Condition: condition}}
		r.Worked, r.Waits = worked, []*model.Wait{{Span: model.Span{Start: r.Start.Add(worked), End: r.End}, Chain: chain}}
		if r.Ending.Unfinished() {
			r.Left, r.Standing = model.LeftChild, &model.Standing{Chain: chain}
		}
		if condition.IsFailure() {
			r.Standing.Failing = r.Duration() - worked
		}
	}
	return rec
}

func TestReadiness(t *testing.T) {
	const ms = time.Millisecond
	healthy := func(n int) *model.Recording { return waitingOn(model.Waiting, 50*ms, rollouts(around(4000, n)...)) }
	for name, tc := range map[string]struct {
		before, after *model.Recording
		verdict       Verdict
		phrase        string
	}{
		"slower Pods":           {healthy(6), waitingOn(model.Waiting, 50*ms, rollouts(around(10000, 6)...)), Worse, "9.99s (100%)"},
		"a short crash loop":    {healthy(6), waitingOn(model.Failing, 7*ms, rollouts(around(-900, 6)...)), Worse, "6 of 6 no longer finish"},
		"one lasting failure":   {healthy(1), waitingOn(model.Failing, 7*ms, rollouts(-20000)), Worse, "1 of 1 no longer finish"},
		"one that is cut short": {healthy(1), waitingOn(model.Waiting, 7*ms, rollouts(-900)), Unknown, "too few"},
		"envtest": {
			waitingOn(model.Unattended, 500*ms, rollouts(around(-900, 6)...)), waitingOn(model.Unattended, 50*ms, rollouts(around(-9000, 6)...)),
			Better, "timed to the operator's last work",
		},
	} {
		result, text := Recordings(tc.before, tc.after), &strings.Builder{}
		if err := result.WriteText(text); err != nil || result.Verdict != tc.verdict || !strings.Contains(text.String(), tc.phrase) {
			t.Errorf("%s: got %s:\n%s", name, result.Verdict, text)
		}
	}
}
