package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var missedWakeup = rule.Rule{
	ID:    "missed-wakeup",
	Fault: "Another writer's change enqueued nothing, and was acted on only when a timer or a resync came round, or never.",
	Evidence: `A reconcile that only a timer or a resync started read a change whose event was filtered, or whose kind
		is not watched. It is proven to have needed that change where it then wrote the changed value, or restored the
		changed field. It is suspected where it wrote something new, and the timer before had found nothing to do.
		It blocks a rollout where what the last reconcile waited for has cleared, and none follows or is due.
		The finding gives the event and the delay.`,
	Healthy: `Filtered events that nothing depended on; retries; polling a Lease or another heartbeat; a reconcile
		that writes what it always writes.`,
	Fix: `Watch what you read: Owns for children, Watches with a mapping function for the rest. Let the predicate
		pass the fields that you depend on; GenerationChangedPredicate drops label, annotation and status changes,
		and every update of a kind that has no generation.`,
	Severity: rule.Harmful,
	Check:    checkMissedWakeup,
}

// lateReaction is an effect that answered a change which had woken nobody.
type lateReaction struct {
	rule.Effect
	reconcile  *model.Reconcile
	change     model.OthersChange
	confidence rule.Confidence
}

// isUnheard leaves out heartbeats: what matters of one is its absence, which only a timer can see.
func isUnheard(change model.OthersChange) bool {
	return (change.Delivery == model.Ignored || change.Delivery == model.Unwatched) && change.Object.Kind != "Lease" && !change.Changes.OnlyClocks()
}

func checkMissedWakeup(facts *rule.Facts) (faults []*rule.Fault) {
	for _, reports := range facts.StuckReports(func(_ *model.Report, why rule.Stuck) bool { return why == rule.NotWoken }) {
		faults = append(faults, neverWokenFault(reports))
	}
	for _, reconciles := range facts.Series {
		var late []lateReaction
		for _, r := range reconciles {
			if !slices.ContainsFunc(r.Notes.Others, isUnheard) || !r.OnTimer() {
				continue
			}
			if previous := facts.Previous(r); previous != nil && previous.Succeeded() && !previous.Troubled() {
				if reaction := reactionIn(facts, r, previous); reaction.confidence != "" {
					late = append(late, reaction)
				}
			}
		}
		for _, same := range series.GroupBy(late, func(r lateReaction) string { return r.change.Object.Kind }) {
			faults = append(faults, lateFault(same))
		}
	}
	return faults
}

// reactionIn finds what a reconcile did about the changes that had not woken it.
func reactionIn(facts *rule.Facts, r, previous *model.Reconcile) (suspect lateReaction) {
	unheard := series.Where(r.Notes.Others, isUnheard)
	rested := !rule.Acted(previous)
	for e := range facts.Effects(r) {
		if e.Change.IsClock() {
			continue
		}
		for _, change := range unheard {
			if answers(e, change, rested) {
				return lateReaction{e, r, change, rule.Proven}
			}
		}
		if rested && previous.OnTimer() && suspect.confidence == "" && !takenUnprompted(facts, r, e.Step()) {
			suspect = lateReaction{e, r, unheard[0], rule.Suspected}
		}
	}
	return suspect
}

// takenUnprompted reports whether a timer lately took a step, or may have, with nothing changed.
func takenUnprompted(facts *rule.Facts, r *model.Reconcile, step rule.Step) bool {
	for range nearby {
		previous := facts.Previous(r)
		if previous == nil {
			return facts.Before(&r.Span, rule.Lasting).Reconcile(func(*model.Reconcile) bool { return true }) != rule.No
		}
		if r = previous; r.OnTimer() && len(r.Notes.Others) == 0 {
			for e := range facts.Effects(r) {
				if e.Step() == step {
					return true
				}
			}
		}
	}
	return false
}

// answers reports whether an effect copies a changed value, or undoes the change. rested is true where
// the reconcile before did nothing.
func answers(e rule.Effect, change model.OthersChange, rested bool) bool {
	if e.Object.SameName(change.Object) && e.Call != nil &&
		(change.To == "" && e.Call.Verb == model.Create || e.Progress != rule.Periodic && change.Changes.Touch(e.Change.Path)) {
		return true
	}
	return e.Change.New != "" && slices.ContainsFunc(change.Changes, func(c model.Change) bool {
		// Equal numbers may be coincidence, so require a string of a controller that writes all the time.
		return c.New == e.Change.New && (rested || strings.ContainsAny(c.New[:1], `#"`))
	})
}

func lateFault(late []lateReaction) *rule.Fault {
	r := slices.MinFunc(late, func(a, b lateReaction) int { return cmp.Compare(a.confidence, b.confidence) })
	kind := r.change.Object.Kind
	f := rule.InReconciles(r.confidence, r.reconcile)
	if f.Concern(r.change.Object); r.Call != nil {
		f.Site = r.Call.Site
		f.CiteCalls(r.Call)
	}
	f.Count, f.Variant = len(late), kind
	for _, each := range late {
		f.Cost(each.reconcile.Start.Add(-each.change.Age), each.reconcile.Start)
	}
	fate, delay := "the controller does not watch "+kind, "until"
	f.Fix = fmt.Sprintf("watch %s: Owns for a child, or Watches with handler.EnqueueRequestsFromMapFunc.", kind)
	if r.change.Delivery == model.Ignored {
		fate = "its event was filtered"
		f.Fix = "let this change through the predicate or the handler; GenerationChangedPredicate drops label, annotation and status changes."
	}
	if r.change.Age > 0 {
		delay = words.Duration(r.change.Age) + " for"
	}
	f.Summary = fmt.Sprintf("A change to %s woke nobody (%s), and waited %s a %s.", r.change.Object, fate, delay, r.reconcile.Triggers[0].Why)
	f.Detail("They changed", words.Others(r.change))
	f.Detail("We then wrote", r.String())
	return f
}

func neverWokenFault(reports []*model.Report) *rule.Fault {
	report := series.Last(reports)
	f, cleared := rule.InReports(rule.Proven, reports...), report.Standing.Blocker()
	f.Severity, f.Variant = rule.Blocking, cleared.Object.Kind
	f.Summary = fmt.Sprintf("%s %s, and no reconcile followed for %s.", cleared.Object, cleared.Reason, words.Duration(report.Standing.Still))
	f.Detail("Unfinished", words.Unfinished(report))
	f.Detail("Next", words.Next(report))
	f.Detail("Afterwards", words.Sequel(report))
	if f.Fix = fmt.Sprintf("watch %s: Owns for a child, Watches with a mapping function for anything else.", cleared.Object.Kind); report.Standing.Wakes == model.Ignored {
		f.Fix = "let this event pass the predicate, and make sure that the handler maps it to this request."
	}
	return f
}
