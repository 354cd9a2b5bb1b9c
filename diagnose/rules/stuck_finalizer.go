package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var stuckFinalizer = rule.Rule{
	ID:    "stuck-finalizer",
	Fault: "Reconciles see the deletion and a finalizer that we added, and make no progress.",
	Evidence: `Cleanup that advances does something new, or sees something disappear. Reconciles that do neither are
		stuck where they keep failing for longer than a burst. Where they only poll, a backup may be running, so
		they get the whole patience. One that looks at nothing else, succeeds and leaves no reconcile due has
		forgotten the deletion. From outside, only calls that keep failing or the patience tell. The finding gives the finalizer and what the reconciles did.`,
	Healthy: `Cleanup that advances, or ends; a wait for a backup; an object with only another's finalizer left.`,
	Fix: `Let cleanup succeed when what it removes is already gone, and handle the deletion before any check that
		can return early. Remove the finalizer with an Update or a locked patch, never an unlocked merge patch.`,
	Severity:    rule.Blocking,
	FromOutside: true,
	Check:       checkStuckFinalizer,
}

func checkStuckFinalizer(facts *rule.Facts) (faults []*rule.Fault) {
	for _, rollout := range facts.Recording.Rollouts {
		if held := series.Where(rollout.Reports, func(r *model.Report) bool { return r.External && isHeldUp(facts, r) }); len(held) > 0 {
			faults = append(faults, heldFromOutside(held))
		}
	}
	for _, reconciles := range facts.Series {
		if !slices.ContainsFunc(reconciles, func(r *model.Reconcile) bool { return len(r.Notes.Finalizers) > 0 }) {
			continue
		}
		held := ownFinalizers(reconciles)
		for _, run := range rule.Runs(reconciles, func(r *model.Reconcile) bool { return len(held(r)) > 0 && !cleansUp(facts, r) }) {
			for _, still := range series.Split(run, func(a, b *model.Reconcile) bool { return census(a) != census(b) }) {
				faults = append(faults, judgeCleanup(facts, still, held(still[0])))
			}
		}
	}
	return faults
}

// ownFinalizers gives a function that picks, of a reconcile's finalizers, those of its own controller.
func ownFinalizers(reconciles []*model.Reconcile) func(*model.Reconcile) []model.Finalizer {
	touched := map[string]bool{}
	for _, r := range reconciles {
		for _, call := range r.Calls {
			for _, change := range call.Intent {
				if isEntry(change.Path, "metadata.finalizers") {
					touched[change.Path] = true
				}
			}
		}
	}
	// A field manager is often shared, so it decides only for an object that was met with its finalizer on.
	inherited := reconciles[0].TriggeredBy(model.Initial) || len(reconciles[0].Triggers) == 0
	return func(r *model.Reconcile) []model.Finalizer {
		return series.Where(r.Notes.Finalizers, func(f model.Finalizer) bool {
			return f.Controller == r.Controller || touched[f.Path()] || f.Controller == "" && f.Ours && inherited
		})
	}
}

// cleansUp reports whether a reconcile advanced. One that fails and says so in the status has not.
func cleansUp(facts *rule.Facts, r *model.Reconcile) bool {
	for e := range facts.Effects(r) {
		report := e.Call != nil && e.Call.Subresource == "status" && !r.Succeeded()
		if e.Progress == rule.New && !report || e.Call != nil && e.Call.Intent.Touch("metadata.finalizers") {
			return true
		}
	}
	return false
}

// census counts the objects that a reconcile found.
func census(r *model.Reconcile) (n int) {
	for read := range r.Reads.All() {
		if n += read.Count; read.Version != "" {
			n++
		}
	}
	return n
}

func fails(r *model.Reconcile) bool { return r.Error != "" || r.Troubled() }

func judgeCleanup(facts *rule.Facts, still []*model.Reconcile, held []model.Finalizer) *rule.Fault {
	f, r := rule.InReconciles(rule.Suspected, still...), series.Last(still)
	did := "made no write or action that advances the cleanup"
	// With nothing else in view and nothing due, no later event can finish the cleanup.
	forgets := func(r *model.Reconcile) bool {
		return (r.Result == model.Done || r.Result == model.Terminal) && census(r) <= 1 && len(r.Calls) == 0 &&
			len(held) == len(r.Notes.Finalizers) && neverWoken(facts, r)
	}
	switch failing := series.Where(still, fails); {
	case len(failing) >= again && facts.After(&failing[0].Span).Reconcile(func(later *model.Reconcile) bool { return later.Start > r.Start }) == rule.No:
		f.Confidence, did, r = persisted(facts.After(&failing[0].Span)), "failed", series.Last(failing)
	case r.End.Sub(still[0].Start) < facts.Patience && !slices.ContainsFunc(still, forgets):
		return nil
	}
	f.Variant = words.Some(series.Map(held, func(f model.Finalizer) string { return strconv.Quote(f.Name) }))
	f.Cost(still[0].Start, series.Last(still).End)
	if facts.Next(series.Last(still)) == nil {
		f.During.To = r.Process.End
	}
	f.Summary = fmt.Sprintf("Our finalizer %s holds up the deletion: %s saw it and %s.", f.Variant, words.Count(len(still), "reconcile"), did)
	f.Detail("Reconciles", words.Outcomes(still))
	f.Fix = "let cleanup succeed when its target is already gone, then remove the finalizer with an Update or a locked patch."
	if failed := series.Where(r.Calls, (*model.Call).Troubled); len(failed) > 0 {
		f.Site, f.Fix = failed[0].Site, cmp.Or(remedy(failed[0]), f.Fix)
		f.CiteCalls(failed[0])
		f.Detail("Failed call", fmt.Sprintf("%s of %s: %s", words.Method(failed[0]), failed[0].Object, words.Failure(failed[0])))
	}
	return f
}

func isHeldUp(facts *rule.Facts, report *model.Report) bool {
	return report.Standing.Finalizer != "" && facts.Stuck(report) != "" && (len(report.Standing.Chain) == 0 || report.Standing.Blocker().Refusal)
}

func heldFromOutside(reports []*model.Report) *rule.Fault {
	s := series.Last(reports).Standing
	f := rule.InReports(rule.Suspected, reports...)
	f.Variant = strconv.Quote(s.Finalizer)
	f.Summary = fmt.Sprintf("Our finalizer %s holds up the deletion, and no write has advanced it for %s.", f.Variant, words.Duration(s.Still))
	f.Detail("Failed call", words.Chain(s.Chain))
	return f
}
