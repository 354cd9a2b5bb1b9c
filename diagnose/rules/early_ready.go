package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var earlyReady = rule.Rule{
	ID:    "early-ready",
	Fault: "A Ready condition is True at the new generation while a child is behind its own, or before the work is written.",
	Evidence: `Whoever waits for Ready at the new generation goes on as soon as a status write says both. The rule
		checks that claim against what the controller knew and did: it had just seen a child whose status was behind
		its generation, or it changed the children only afterwards, with nothing new to explain that. It is suspected
		where the later write is to an object that the request does not own or came on a timer, and where the
		condition is one such as AllReplicasReady rather than Ready itself.`,
	Healthy: `A new observedGeneration with Ready False; a new generation that needs no work; drift that is
		corrected later.`,
	Fix: `Set Ready to False in the write that moves observedGeneration. Set it to True only after the children are
		written and each one's observedGeneration has reached its generation.`,
	Severity: rule.Harmful,
	Check:    checkEarlyReady,
}

// claim is a status write that said Ready too soon.
type claim struct {
	call       *model.Call
	condition  string
	confidence rule.Confidence
	// work came later. Where it is nil a child was lagging.
	work *model.Call
}

func checkEarlyReady(facts *rule.Facts) (faults []*rule.Fault) {
	var claims []claim
	for _, call := range facts.Calls {
		c := claim{call: call, condition: claimedReady(facts, call), confidence: rule.Proven}
		if c.condition == "" {
			continue
		}
		if len(call.Reconcile.Notes.Lagging) == 0 {
			if c.work, c.confidence = workAfter(facts, call); c.work == nil {
				continue
			}
		}
		if c.condition != "Ready" {
			c.confidence = rule.Suspected
		}
		claims = append(claims, c)
	}
	for _, same := range series.GroupBy(claims, func(c claim) operation { return operationOf(c.call) }) {
		f := slices.MinFunc(same, func(a, b claim) int { return cmp.Compare(a.confidence, b.confidence) }).fault()
		f.Count = len(same)
		faults = append(faults, f)
	}
	return faults
}

func (c claim) fault() *rule.Fault {
	f := rule.InCalls(c.confidence, c.call)
	f.Summary = fmt.Sprintf("The status said %s at generation %d ", c.condition, c.call.State.Generation)
	f.Detail("Status write", words.Changes(c.call.Effect()))
	if c.work == nil {
		child := c.call.Reconcile.Notes.Lagging[0]
		f.Concern(child.Object)
		f.CiteReconciles(c.call.Reconcile)
		f.Summary += "while a child was behind its own generation."
		f.Detail("Lagging child", fmt.Sprintf("%s, at generation %d, had observed %d", child.Object, child.State.Generation, child.State.Observed))
		f.Fix = "count a child as ready only when its status.observedGeneration has reached its generation; until then write " + c.condition + " False."
		return f
	}
	f.CiteCalls(c.work)
	f.Summary += "before the work was written."
	f.Detail("Came later", fmt.Sprintf("%s of %s, after %s", words.Method(c.work), c.work.Object, words.Duration(c.work.Start.Sub(c.call.Start))))
	f.Detail("It changed", words.Changes(c.work.Effect()))
	f.Fix = "set " + c.condition + " to False in the write that moves observedGeneration, and to True once the children are up to date."
	return f
}

// standsForReady matches a change that sets a condition which an object without Ready has in its place.
var standsForReady = regexp.MustCompile(`^status\.conditions\[type=(\w*(?:Replicas|Pods|Instances|Cluster)Ready)\](?:\.status)?$`)

// claimedReady names the condition by which a write said that its own generation is done, if it did.
func claimedReady(facts *rule.Facts, call *model.Call) (condition string) {
	if call.Reconcile == nil || call.State.Behind() || call.State.Deleting || !call.Landed() || !call.Reconcile.IsAbout(call.Object) {
		return ""
	}
	effect := call.Effect()
	switch moved := effect.Touch("status.observedGeneration"); {
	case call.State.Ready == "True" && (moved || effect.Touch("status.conditions[type=Ready].status") || effect.Touch("status.conditions[type=Ready].observedGeneration")):
		return "Ready"
	case call.State.Ready != "" || !moved:
		return ""
	}
	writes := facts.Writes(call.Object)
	writes = writes[:sort.Search(len(writes), func(i int) bool { return writes[i].Start > call.Start })]
	for _, write := range slices.Backward(writes[max(0, len(writes)-nearby):]) {
		for _, change := range write.Changed() {
			if m := standsForReady.FindStringSubmatch(change.Path); m != nil {
				if strings.Contains(change.New, `"True"`) && facts.Between(&write.Span, &call.Span).Write(call.Object, func(*model.Call) bool { return false }) == rule.No {
					return m[1]
				}
				return ""
			}
		}
	}
	return ""
}

// workAfter finds a write that the claimed generation called for and that came after the claim.
func workAfter(facts *rule.Facts, claim *model.Call) (*model.Call, rule.Confidence) {
	confidence, r := rule.Proven, claim.Reconcile
	for range nearby {
		for e := range facts.Effects(r) {
			if e.Call == nil || e.Call.Start <= claim.Start || !isWork(e, claim) {
				continue
			}
			if e.Call.Owner != claim.Object.UID && e.Call.Verb != model.Delete {
				confidence = rule.Suspected
			}
			return e.Call, confidence
		}
		next := facts.Next(r)
		if next == nil || !carriesOn(r, next, claim) {
			break
		}
		if r = next; r.OnTimer() {
			confidence = rule.Suspected
		}
	}
	return nil, ""
}

// isWork leaves out bookkeeping: status, heartbeats, and the removal of what is left over.
func isWork(e rule.Effect, claim *model.Call) bool {
	call, path := e.Call, e.Change.Path
	restarts := model.Under(path, "spec.template")
	switch {
	case call.Object.SameName(claim.Object), call.Subresource == "status", call.Object.Kind == "Lease", call.Verb == model.Delete && call.Object.Kind != "Pod",
		model.Under(path, "metadata.finalizers"), model.Under(path, "metadata.ownerReferences"):
		return false
	case call.Reconcile.Result == model.RequeueAfter || call.Reconcile.OnTimer():
		// The first of a poller's periodic writes looks new, so only a child's spec counts.
		return call.Owner == claim.Object.UID && e.Progress != rule.Periodic && model.Under(path, "spec") && (restarts || !e.Change.IsClock())
	}
	return restarts || !e.Change.IsClock() && (path != "" || len(call.Stored) == 0)
}

// carriesOn reports whether a reconcile goes on from the one before, with no new reason to write.
func carriesOn(previous, r *model.Reconcile, claim *model.Call) bool {
	if r.Leaving() || r.State.Generation != claim.State.Generation || r.Start.Sub(previous.End) > rule.Lasting {
		return false
	}
	// Children report on themselves all through a rollout; any other change is a new reason.
	busy := rule.Acted(previous)
	for _, other := range r.Notes.Others {
		report := other.Changes.AllUnder("status") || other.Object.Kind == "Pod" && other.Changes.AllUnder("status", "metadata.annotations", "metadata.labels")
		if !busy || !report {
			return false
		}
	}
	if !r.WokenByOutsider() {
		return len(r.Triggers) > 0 || busy && r.Start.Sub(previous.End) < eventLag
	}
	return busy && (r.WokenByOwnWrite() || r.TriggeredBy(model.Retry)) &&
		!slices.ContainsFunc(r.Triggers, func(t model.Trigger) bool { return t.ByOutsider() && t.Why != model.Updated })
}
