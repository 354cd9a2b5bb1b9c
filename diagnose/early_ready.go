package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var earlyReady = Rule{
	ID:    "early-ready",
	Fault: "A Ready condition is True at the new generation while a child is behind its own, or before the work is written.",
	Evidence: `A status write made Ready True, or moved observedGeneration up and left it True. The same reconcile had
		seen a child whose status was behind its generation; or the children were changed only afterwards, with no
		other writer's change to explain that. It is suspected where the later write is to an object that the
		request does not own, or came on a timer. The finding gives the status write and the child.`,
	Healthy: `A new observedGeneration with Ready False; a new generation that needs no work; drift that is
		corrected later.`,
	Fix: `Set Ready to False in the write that moves observedGeneration. Set it to True only after the children are
		written and each one's observedGeneration has reached its generation.`,
	check: checkEarlyReady,
}

const readyCondition = "status.conditions[type=Ready]"

// claim is a status write that said Ready too soon.
type claim struct {
	call       *collector.Call
	confidence Confidence
	// Either a child was lagging, or work came later.
	lagging schema.Lagging
	work    *collector.Call
}

func checkEarlyReady(ix *index) (faults []*fault) {
	var claims []claim
	for _, call := range ix.Calls {
		if !claimsReady(call) {
			continue
		}
		if lagging := passNotes(call.Reconcile).Lagging; len(lagging) > 0 {
			claims = append(claims, claim{call: call, confidence: Proven, lagging: lagging[0]})
		} else if work, confidence := ix.workAfter(call); work != nil {
			claims = append(claims, claim{call: call, confidence: confidence, work: work})
		}
	}
	for _, same := range groupBy(claims, func(c claim) operation { return operationOf(c.call) }) {
		c := slices.MinFunc(same, func(a, b claim) int { return cmp.Compare(a.confidence, b.confidence) })
		f := faultIn(c.confidence, c.call)
		f.Count = len(same)
		f.Summary = fmt.Sprintf("The status said Ready at generation %d ", c.call.State.Generation)
		f.detail("Status write", listChanges(c.call.Changed()))
		if c.work == nil {
			f.concern(c.lagging.Object)
			f.citePasses(c.call.Reconcile)
			f.Summary += "while a child was behind its own generation."
			f.detail("Lagging child", fmt.Sprintf("%s, at generation %d, had observed %d", c.lagging.Object, c.lagging.State.Generation, c.lagging.State.Observed))
			f.Fix = "count a child as ready only when its status.observedGeneration has reached its generation; until then write Ready False."
		} else {
			f.citeCalls(c.work)
			f.Summary += "before the work was written."
			f.detail("Came later", fmt.Sprintf("%s of %s, after %s", method(c.work), c.work.Object, terminal.Duration(c.work.Start.Sub(c.call.Start))))
			f.detail("It changed", listChanges(c.work.Changed()))
			f.Fix = "set Ready to False in the write that moves observedGeneration, and to True once the children are up to date."
		}
		faults = append(faults, f)
	}
	return faults
}

func claimsReady(call *collector.Call) bool {
	if call.State.Ready != "True" || call.State.Behind() || call.State.Deleting || call.Reconcile == nil || !stored(call) || !isRequest(call.Reconcile, call.Object) {
		return false
	}
	changes := call.Changed()
	return touches(changes, "status.observedGeneration") || touches(changes, readyCondition+".status") || touches(changes, readyCondition+".observedGeneration")
}

// workAfter finds a write that the claimed generation called for and that came after the claim.
func (ix *index) workAfter(claim *collector.Call) (*collector.Call, Confidence) {
	pass := claim.Reconcile
	later := first(ix.passesAfter(pass), nearby/4)
	confidence := Proven
	for i := 0; ; i++ {
		for _, call := range pass.Calls {
			if call.Start > claim.Start && isWork(call, claim) && !periodic(call, later[i:]) {
				if call.Owner != claim.Object.UID && call.Verb != schema.Delete {
					confidence = Suspected
				}
				return call, confidence
			}
		}
		if i == len(later) || !followsOn(pass, later[i], claim) {
			return nil, ""
		}
		if pass = later[i]; onTimer(pass) {
			confidence = Suspected
		}
	}
}

// isWork leaves out bookkeeping: status, heartbeats, and the removal of what is left over.
func isWork(call, claim *collector.Call) bool {
	return stored(call) && call.Object.Named() != claim.Object.Named() && call.Subresource != "status" && call.Object.Kind != "Lease" &&
		(call.Verb != schema.Delete || call.Object.Kind == "Pod") &&
		!allUnder(call.Changed(), "metadata.finalizers", "metadata.ownerReferences") &&
		(!onlyClocks(call.Changed()) || touches(call.Changed(), "spec.template"))
}

// periodic reports whether later reconciles on a timer make the same write.
func periodic(call *collector.Call, later []*collector.Reconcile) bool {
	return slices.ContainsFunc(later, func(pass *collector.Reconcile) bool {
		return onTimer(pass) && pass.State.Generation == call.Reconcile.State.Generation &&
			slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool {
				return stored(c) && c.Site == call.Site && (c.Object == call.Object || c.Verb == schema.Create && onTimer(call.Reconcile))
			})
	})
}

// followsOn reports whether a reconcile carries on from the one before, with no new reason to write.
func followsOn(previous, pass *collector.Reconcile, claim *collector.Call) bool {
	if leaving(pass) || pass.State.Generation != claim.State.Generation || pass.Start.Sub(previous.End) > distantTimer ||
		!pass.Process.Whole(previous.Start, pass.End) {
		return false
	}
	// Children report on themselves all through a rollout; any other change is a new reason.
	busy := changedSomething(previous)
	for _, news := range passNotes(pass).News {
		report := allUnder(news.Changes, "status") || news.Object.Kind == "Pod" && allUnder(news.Changes, "status", "metadata.annotations", "metadata.labels")
		if !busy || !report {
			return false
		}
	}
	if !slices.ContainsFunc(pass.Triggers, byOutsider) {
		return len(pass.Triggers) > 0 || busy && pass.Start.Sub(previous.End) < grace
	}
	return busy && (slices.ContainsFunc(pass.Triggers, byOwnWrite) || triggeredBy(pass, schema.Retry)) &&
		!slices.ContainsFunc(pass.Triggers, func(t schema.Trigger) bool { return byOutsider(t) && t.Why != schema.Updated })
}
