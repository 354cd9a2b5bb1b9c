package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var swallowedFailure = rule.Rule{
	ID:    "swallowed-failure",
	Fault: "A write failed, the reconcile reported success, and nothing retried the change.",
	Evidence: `A failed write makes no watch event, so a reconcile that hides the failure may be the last. The rule
		asks whether anything carried the change soon afterwards, and says why nothing did: no reconcile followed, or
		each one met the same refusal. A conflict that is never retried belongs here. It is suspected where later
		reconciles did not try again, where only a distant timer is left, and where the write got no answer.`,
	Healthy: `NotFound on an object that is gone; AlreadyExists on an idempotent Create; an inner retry or a
		fallback; a conflict whose winning write wakes the controller, which then makes the change.`,
	Fix: `Return the error, so that the request is retried with backoff. Ignoring a conflict is safe only when
		another reconcile is certain: a predicate, or a kind that the controller does not watch, takes that away.`,
	Severity: rule.Blocking,
	Check:    checkSwallowedFailure,
	Causes:   []string{"stuck-finalizer", "never-committed", "lost-race"},
}

// distantTimer is a RequeueAfter too long to be meant as a retry.
const distantTimer = time.Minute

func isSwallowed(c *model.Call) bool {
	return c.IsWrite() && c.Troubled() && c.Reconcile != nil && c.Reconcile.Succeeded() && !c.Reconcile.Interrupted && !c.Excusable()
}

func checkSwallowedFailure(facts *rule.Facts) (faults []*rule.Fault) {
	for _, attempts := range series.GroupBy(series.Where(facts.Calls, isSwallowed), attemptOf) {
		for _, run := range series.Split(attempts, func(a, b *model.Call) bool { return facts.Between(&a.Span, &b.Span).Carried(a) != rule.No }) {
			faults = append(faults, judgeSwallowed(facts, run))
		}
	}
	return faults
}

func judgeSwallowed(facts *rule.Facts, run []*model.Call) *rule.Fault {
	call := series.Last(run)
	confidence, sequel := sequelOf(facts, run)
	if sequel == "" {
		return nil
	}
	if call.Outcome == model.Unknown || call.Notes.Failure.Reason == "NotFound" && call.Verb != model.Create {
		confidence = rule.Suspected
	}
	f := rule.InCalls(confidence, run...)
	f.CiteReconciles(call.Reconcile)
	f.During.To, f.Paths = call.Process.End, call.Intent
	f.Summary = fmt.Sprintf("The %s failed with %s, the reconcile reported success, and nothing retried the change.", words.Method(call), words.Failure(call))
	f.Detail("Not written", words.Changes(call.Intent))
	if call.LostVersion() {
		f.Detail("Lost to", words.Rival(call.Notes.Rival)+": "+words.Paths(call.Notes.Rival.Changes))
	}
	f.Detail("Afterwards", sequel)
	if f.Fix = "return the error from Reconcile, so that the request is retried."; remedy(call) != "" {
		f.Fix += " Then " + remedy(call)
	}
	return f
}

// sequelOf says what followed some swallowed failures. It is empty where the change was made, may yet
// be, or is no longer wanted.
func sequelOf(facts *rule.Facts, run []*model.Call) (rule.Confidence, string) {
	refusals := slices.CompactFunc(series.Where(run, (*model.Call).Refused), func(a, b *model.Call) bool { return a.Reconcile == b.Reconcile })
	if len(refusals) >= again && facts.After(&refusals[0].Span).Carried(refusals[0]) == rule.No {
		return rule.Proven, fmt.Sprintf("%d reconciles met the same failure, and none returned it", len(refusals))
	}
	// An attempt that another followed closely was retried. The others are each a last word.
	for i, call := range run {
		if i+1 < len(run) && run[i+1].Start.Sub(call.Start) < rule.Lasting || facts.After(&call.Span).Carried(call) != rule.No {
			continue
		}
		if confidence, sequel := lastWord(facts, call); sequel != "" {
			return confidence, sequel
		}
	}
	return "", ""
}

func lastWord(facts *rule.Facts, call *model.Call) (rule.Confidence, string) {
	r, after := call.Reconcile, facts.After(&call.Span)
	switch later := after.Reconciles(); {
	case r.Result == model.RequeueAfter && r.Next < distantTimer:
	case len(later) > 0:
		if last := series.Last(later); !overtaken(call) && last.Result == model.Done && neverWoken(facts, last) &&
			!slices.ContainsFunc(later, func(l *model.Reconcile) bool { return hasNewTask(r, l) || l.Troubled() }) {
			return rule.Suspected, words.Count(len(later), "more reconcile") + " ran and did not try again"
		}
	case !neverWoken(facts, r):
	case r.Result == model.RequeueAfter:
		return rule.Suspected, "nothing is due but a timer of " + words.Duration(r.Next)
	case call.LostVersion():
		return rule.Proven, "no reconcile followed: the winning write queued nothing (a predicate or handler dropped its event, or the kind is not watched)"
	default:
		return rule.Proven, "no reconcile followed: a write that fails makes no watch event"
	}
	return "", ""
}

func hasNewTask(before, r *model.Reconcile) bool {
	return r.Gone || r.State.Generation != before.State.Generation || r.State.Deleting != before.State.Deleting
}

// overtaken reports whether the winner of a conflict may have taken away the reason for the write.
func overtaken(call *model.Call) bool {
	rival := call.Notes.Rival
	return call.LostVersion() && (call.Verb == model.Delete || len(call.Intent) == 0 || rival.Relation == model.Self || call.Intent.Overlap(rival.Changes))
}
