package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var neverCommitted = Rule{
	ID:    "never-committed",
	Fault: "An item is pending again and again, and no write is scheduled.",
	Evidence: `The last three or more reconciles reported the same items with trace.Pending and tried no write to
		them, while nothing else in the rollout moved. The finding gives the decision from trace.Schedule that
		held them back. It is suspected where the rollout had moved before, or no decision was recorded. Without
		step calls it is suspected where a controller that writes an object's status keeps reading it behind its
		generation, and does nothing.`,
	Healthy: `An item that waits its turn in a rollout that moves, or that is written in the end.`,
	Fix: `Change the policy that holds the item back, or report the refusal in a condition. Where no decision was
		made, make the code that plans writes compare the field that the code that detects them does.`,
	check: checkNeverCommitted,
}

func checkNeverCommitted(ix *index) (faults []*fault) {
	for _, passes := range ix.requests.all {
		// What a deletion or an error cut short says nothing about the items.
		cutShort := trailing(passes, func(p *collector.Reconcile) bool { return len(steps(p).Pending) == 0 && (leaving(p) || p.Error != "") })
		passes = passes[:len(passes)-len(cutShort)]
		switch {
		case len(passes) < again:
		case len(steps(last(passes)).Pending) > 0:
			faults = append(faults, ix.heldItems(trailing(passes, func(p *collector.Reconcile) bool { return len(steps(p).Pending) > 0 })))
		case last(passes).State.Behind():
			faults = append(faults, ix.unobservedGeneration(passes))
		}
	}
	return faults
}

func (ix *index) heldItems(passes []*collector.Reconcile) *fault {
	// still are the reconciles since the rollout last moved, and slowest is its longest step before.
	still, slowest := passes, time.Duration(0)
	for i, pass := range passes {
		if triedToWrite(pass) || i+1 < len(passes) && !stillPending(pass, passes[i+1]) {
			slowest = max(slowest, pass.End.Sub(still[0].Start))
			still = passes[i+1:]
		}
	}
	if len(still) < again || !ix.final(still[0]) {
		return nil
	}
	waited := still[0].Process.End.Sub(still[0].Start)
	moved := len(still) < len(passes)
	if waited < grace || moved && waited < max(again*slowest, lasting) {
		return nil
	}

	pass := last(still)
	item := pass.Steps.Pending[0]
	if ix.delegated(pass, item, still[0].Start) {
		return nil
	}
	reason, explained := holdUp(pass, item)
	confidence := Suspected
	if explained && !moved {
		confidence = Proven
	}
	f := newFault(confidence, pass.Controller, item.Object)
	f.cite(&item.Span)
	f.citePasses(still...)
	f.Count, f.Lost, f.variant = len(still), waited, item.Item
	f.Summary = fmt.Sprintf("%q was pending in %d reconciles in a row, and no write was scheduled.", item.Item, len(still))
	f.detail("Pending", fmt.Sprintf("%q → %q", item.Current, item.Desired))
	f.detail("Held back by", reason)
	others := pass.Steps.Pending[1:]
	f.detail("Also pending", some(texts(others, func(p *collector.Pending) string { return fmt.Sprintf("%q on %s", p.Item, p.Object) })))
	for _, other := range first(others, nearby) {
		f.concern(other.Object)
	}
	f.Fix = "make the planner schedule a write for this item; if holding it back is right, say so in a condition and stop retrying."
	return f
}

// delegated reports whether an item is another controller's work, which that one is at.
func (ix *index) delegated(pass *collector.Reconcile, item *collector.Pending, since collector.Time) bool {
	return !isRequest(pass, item.Object) && slices.ContainsFunc(ix.requestsFor()[item.Object.Named()], func(passes []*collector.Reconcile) bool {
		recent := trailing(passes[max(0, len(passes)-nearby):], func(p *collector.Reconcile) bool { return p.End >= since })
		return slices.ContainsFunc(recent, func(p *collector.Reconcile) bool { return triedToWrite(p) || len(steps(p).Pending) > 0 })
	})
}

// triedToWrite reports whether a reconcile did more to the cluster than report on its request.
func triedToWrite(pass *collector.Reconcile) bool {
	return slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool {
		if !isWrite(c) || c.Outcome == schema.Unchanged || c.Harmless() || c.Object.Kind == "Event" || onlyClocks(c.Changed()) {
			return false
		}
		return c.Subresource != "status" || !isRequest(pass, c.Object) || c.Failed()
	})
}

// stillPending reports whether every item of one reconcile is where it was in the next.
func stillPending(pass, next *collector.Reconcile) bool {
	type state struct {
		object        schema.Object
		item, current string
	}
	later := map[state]bool{}
	for _, p := range next.Steps.Pending {
		later[state{p.Object, p.Item, p.Current}] = true
	}
	return !slices.ContainsFunc(pass.Steps.Pending, func(p *collector.Pending) bool { return !later[state{p.Object, p.Item, p.Current}] })
}

// holdUp says what a reconcile did about an item instead of writing it.
func holdUp(pass *collector.Reconcile, item *collector.Pending) (reason string, explained bool) {
	for _, schedule := range pass.Steps.Schedules {
		if schedule.Object.Named() == item.Object.Named() {
			return decision(schedule), true
		}
	}
	for _, action := range pass.Steps.Actions {
		if action.Object.Named() == item.Object.Named() && action.Result == schema.Done {
			return fmt.Sprintf("nothing: action %q succeeds, and no write records that", action.Name), true
		} else if action.Object.Named() == item.Object.Named() {
			return fmt.Sprintf("action %q, which fails: %s", action.Name, action.Error), true
		}
	}
	return "unknown: no trace.Schedule call names it, and the reconcile " + result(pass), false
}

func decision(schedule *collector.Schedule) string {
	text := fmt.Sprintf("decision %q", schedule.Decision)
	if schedule.Policy != "" {
		text += fmt.Sprintf(" under policy %q", schedule.Policy)
	}
	if schedule.Reason != "" {
		text += ": " + schedule.Reason
	}
	return text
}

func (ix *index) unobservedGeneration(passes []*collector.Reconcile) *fault {
	pass := last(passes)
	idle := trailing(passes, func(p *collector.Reconcile) bool {
		return p.State == pass.State && p.Reads == pass.Reads && !changedSomething(p) && !slices.ContainsFunc(p.Calls, troubled)
	})
	if len(idle) < again || pass.State.Deleting || pass.End.Sub(idle[0].Start) < lasting || !ix.final(idle[0]) {
		return nil
	}
	observes := func(c *collector.Call) bool {
		return c.Controller == pass.Controller && touches(c.Changed(), "status.observedGeneration")
	}
	if !slices.ContainsFunc(ix.histories.of(pass.Object.Named()), observes) || len(ix.writesAfter(pass.Object, pass.End)) > 0 {
		return nil
	}
	f := faultInPasses(Suspected, idle...)
	f.Summary = fmt.Sprintf("Generation %d is pending (the status describes %d), and %d reconciles in a row wrote nothing.",
		pass.State.Generation, pass.State.Observed, len(idle))
	f.detail("Held back by", "unknown; trace.Pending and trace.Schedule would say")
	f.detail("Reconciles", outcomes(idle))
	f.Fix = "find the branch that returns before the write; if waiting is right, say what for in a condition."
	return f
}
