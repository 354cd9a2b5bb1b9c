package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var failingReconcile = rule.Rule{
	ID:    "failing-reconcile",
	Fault: "Reconciles keep failing in the same way, or panic.",
	Evidence: `One object's reconciles return the same error for longer than a burst, and get nothing new done. Any panic
		counts. The finding gives the error's cause and the names in it, or a panic's line and message, the backoff that
		is left, and whether mending the cause will wake the controller.`,
	Healthy: `A burst that recovers; an error that is returned in order to wait, while a child is on its way or things advance.`,
	Fix: `Mend the cause. Watch the objects that the reconciler needs, so that it does not sleep out its backoff once they
		appear, and return RequeueAfter in place of an error where waiting is normal.`,
	Severity: rule.Blocking,
	Fallback: true,
	Check:    checkFailingReconcile,
}

// shortestFailure is how long reconciles must have failed when the operator is stopped. Any first try
// may fail several times within milliseconds.
const shortestFailure = time.Second

// serial matches the part of an error that differs from one attempt to the next, such as a port.
var serial = regexp.MustCompile(`\d{4,}|[\d.]+[mµn]?s\b`)

func checkFailingReconcile(facts *rule.Facts) (faults []*rule.Fault) {
	for _, reconciles := range facts.Series {
		for _, same := range series.GroupBy(series.Where(reconciles, panicked), func(r *model.Reconcile) string { return r.Notes.Site }) {
			faults = append(faults, panicking(same))
		}
		for _, run := range rule.Runs(reconciles, func(r *model.Reconcile) bool {
			return r.Result == model.Failed && !waitsByError(r) && !advances(facts, r)
		}) {
			for _, same := range series.Split(run, func(a, b *model.Reconcile) bool { return !failAlike(a, b) }) {
				faults = append(faults, judgeFailures(facts, same))
			}
		}
	}
	return faults
}

func panicked(r *model.Reconcile) bool { return r.Result == model.Panicked }

func failAlike(a, b *model.Reconcile) bool {
	return a.State.Generation == b.State.Generation && (a.Error == b.Error || serial.ReplaceAllString(a.Error, "") == serial.ReplaceAllString(b.Error, ""))
}

// waitsByError reports whether an error that names no answer of the server may only say "not yet".
func waitsByError(r *model.Reconcile) bool {
	return r.Notes.Awaits != nil && !r.Troubled() && !strings.Contains(r.Error, "[")
}

// advances reports whether a failed reconcile got something done, beside telling of its failure.
func advances(facts *rule.Facts, r *model.Reconcile) bool {
	for e := range facts.Effects(r) {
		if e.Progress == rule.New && e.Call != nil && e.Call.Subresource != "status" && e.First {
			return true
		}
	}
	return slices.ContainsFunc(r.Calls, (*model.Call).LostVersion) // That is a race, and the retry may win it.
}

func panicking(run []*model.Reconcile) *rule.Fault {
	r := series.Last(run)
	f := rule.InReconciles(rule.Proven, run...)
	f.Cost(run[0].Start, r.End)
	f.Site, f.Variant = r.Notes.Site, "panic"
	f.Summary = fmt.Sprintf("%s %s.", words.Count(len(run), "reconcile"), words.Result(r))
	f.Fix = "correct the code at this line. controller-runtime recovers from the panic and retries, and its log has the whole stack."
	return f
}

func judgeFailures(facts *rule.Facts, run []*model.Reconcile) *rule.Fault {
	first, r := run[0], series.Last(run)
	after := facts.After(&first.Span)
	confidence := rule.Proven
	switch {
	case len(run) < again:
		return nil
	case r.End.Sub(first.Start) >= rule.Lasting:
	case after.Length() >= shortestFailure && after.Reconcile(func(later *model.Reconcile) bool { return later.Start > r.Start }) == rule.No:
		confidence = persisted(after)
	default:
		return nil
	}
	f := rule.InReconciles(confidence, run...)
	f.Cost(first.Start, r.End)
	f.Summary = fmt.Sprintf("%s in a row %s.", words.Count(len(run), "reconcile"), words.Result(r))
	f.Variant = serial.ReplaceAllString(strings.ReplaceAll(r.Error, r.Object.Name, ""), "")
	f.Fix = "mend the cause; where waiting for it is normal, say so in a condition and return RequeueAfter."
	if failed := series.Where(r.Calls, func(c *model.Call) bool { return c.Failed() && strings.Contains(r.Error, c.Notes.Failure.String()) }); len(failed) > 0 {
		call := series.Last(failed)
		f.CiteCalls(call)
		f.Site, f.Fix = call.Site, cmp.Or(remedy(call), f.Fix)
		f.Detail("Failed call", fmt.Sprintf("%s of %s: %s", words.Method(call), call.Object, words.Failure(call)))
		if isHidden(r, call) {
			f.Detail("Cause", "the cache hides it: a cached read did not find it, and it exists")
			f.Fix = "let the cache's selector match the object, or read it through the manager's APIReader when Create says that it exists."
		}
	}
	tellSequel(facts, f, r)
	return f
}

func isHidden(r *model.Reconcile, create *model.Call) bool {
	for read := range r.Reads.All() {
		if read.Verb == model.Get && read.Version == "" && read.Kind == create.Object.Kind && read.Name == create.Object.Name {
			return create.Notes.Failure.Reason == "AlreadyExists"
		}
	}
	return false
}

// tellSequel says what came after the last failure, or is due.
func tellSequel(facts *rule.Facts, f *rule.Fault, r *model.Reconcile) {
	next := facts.Next(r)
	if next != nil && next.Succeeded() {
		f.Detail("Afterwards", "it recovered "+words.Duration(next.Start.Sub(r.End))+" later")
	}
	for _, report := range slices.Backward(r.Rollout.Reports) {
		if report.Standing.Seq != r.Seq {
			continue
		}
		f.During.To = max(f.During.To, report.End)
		if blocker := report.Standing.Blocker(); blocker.Condition == model.Cleared {
			f.Detail("Mended", fmt.Sprintf("%s %s, and the controller is asleep for %s more", blocker.Object, blocker.Reason, words.Duration(report.Standing.Due)))
			f.Fix = fmt.Sprintf("watch %s with a mapping function, so that it wakes the controller at once.", blocker.Object.Kind)
		}
		if next == nil {
			f.Detail("Next", words.Next(report))
		}
		return
	}
	if next == nil && r.Next > 0 {
		f.Detail("Backoff", words.Duration(r.Next))
	}
}
