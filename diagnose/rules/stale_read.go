package rules

import (
	"fmt"
	"slices"
	"sort"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var staleRead = rule.Rule{
	ID:    "stale-read",
	Fault: "A side effect rested on a cached version older than our own write.",
	Evidence: `A cached read did not show an earlier write for the same request, and the reconcile then did again what
		the earlier one had done: it created or deleted another child, ran the same action, or repeated a write
		that was stored. A reconcile that did see the write leaves that step out. Or the cache still
		showed a deleted object after its name had been taken again, and the cleanup removed the new one's child. The finding gives the write, the
		read that missed it, and the cache's lag.`,
	Healthy: `A stale read with no effect, as when the repeated Create meets AlreadyExists or the repeated Update a
		conflict; a real scale-up; the next step of a rollout; something that every reconcile does.`,
	Fix: `Make the repeat harmless: give children names that follow from the spec, and lock writes to the
		resourceVersion. Before a step that must not run twice, read through the manager's APIReader, or remember
		the version that you wrote and wait until the cache shows it.`,
	Severity: rule.Harmful,
	Check:    checkStaleRead,
	Causes:   []string{"lost-race"},
}

// repeat is a side effect that a reconcile made again because it missed a write.
type repeat struct {
	rule.Effect
	reconcile *model.Reconcile
	missed    model.Missed
}

func checkStaleRead(facts *rule.Facts) (faults []*rule.Fault) {
	for _, reconciles := range facts.Series {
		faults = append(faults, staleNamesakes(facts, reconciles)...)
		var repeats []repeat
		for _, r := range reconciles {
			for _, missed := range series.First(r.Notes.Missed, nearby) {
				if e, ok := restedOn(facts, r, missed); ok {
					repeats = append(repeats, repeat{e, r, missed})
					break
				}
			}
		}
		for _, same := range series.GroupBy(repeats, repeat.Step) {
			faults = append(faults, staleFault(same))
		}
	}
	return faults
}

func stepsTaken(facts *rule.Facts, r *model.Reconcile) map[rule.Step]rule.Effect {
	taken := map[rule.Step]rule.Effect{}
	for e := range facts.Effects(r) {
		taken[e.Step()] = e
	}
	return taken
}

// writesBefore gives the last few writes to an object that started before a moment.
func writesBefore(facts *rule.Facts, object *model.Object, moment model.Time, n int) []*model.Call {
	writes := facts.Writes(object)
	end := sort.Search(len(writes), func(i int) bool { return writes[i].Start >= moment })
	return writes[max(0, end-n):end]
}

func restedOn(facts *rule.Facts, r *model.Reconcile, missed model.Missed) (rule.Effect, bool) {
	if !rule.Acted(r) {
		return rule.Effect{}, false
	}
	recent := writesBefore(facts, missed.Object, r.End, nearby)
	i := slices.IndexFunc(recent, func(c *model.Call) bool { return c.ID.String() == missed.Write.SpanID })
	if i < 0 || recent[i].Reconcile == nil || recent[i].Reconcile == r || recent[i].Key != r.Key || !sameTask(recent[i].Reconcile, r) {
		return rule.Effect{}, false
	}
	write := recent[i]
	if write.Verb == model.Create || write.Verb == model.Delete {
		return miscounted(facts, r, missed, write)
	}
	before := stepsTaken(facts, write.Reconcile)
	for e := range facts.Effects(r) {
		if earlier, repeated := before[e.Step()]; repeated && redone(r, e, earlier, write) && isConditional(facts, r, e.Step()) {
			return e, true
		}
	}
	return rule.Effect{}, false
}

// isConditional reports whether a step is known to be left out once the cache has caught up.
func isConditional(facts *rule.Facts, r *model.Reconcile, step rule.Step) bool {
	fresh := func(later *model.Reconcile) bool { return len(later.Notes.Missed) == 0 && sameTask(r, later) }
	after := facts.After(&r.Span)
	return after.Reconcile(fresh) == rule.No || after.Reconcile(func(later *model.Reconcile) bool {
		_, taken := stepsTaken(facts, later)[step]
		return fresh(later) && !taken
	}) == rule.Yes
}

// sameTask reports whether nobody else changed the request's spec between two reconciles.
func sameTask(earlier, later *model.Reconcile) bool {
	if earlier.State.Generation == later.State.Generation && later.State.Generation > 0 || earlier.Version == later.Version {
		return earlier.State.Deleting == later.State.Deleting
	}
	return slices.ContainsFunc(earlier.Calls, func(c *model.Call) bool { return c.BaseVersion == earlier.Version && c.Version == later.Version })
}

// miscounted finds a child that was created or deleted because a List missed the last one. A
// reconcile that meets the missed child again, by its name, has not miscounted.
func miscounted(facts *rule.Facts, r *model.Reconcile, missed model.Missed, write *model.Call) (rule.Effect, bool) {
	if missed.Read != model.List || slices.ContainsFunc(r.Calls, func(c *model.Call) bool {
		return c.Object.Kind == write.Object.Kind && (c.Object.Name == write.Object.Name || !c.IsWrite())
	}) {
		return rule.Effect{}, false
	}
	for e := range facts.Effects(r) {
		if e.Call != nil && codeOf(e.Call) == codeOf(write) && !lookedUp(r, e.Object) {
			return e, true
		}
	}
	return rule.Effect{}, false
}

func lookedUp(r *model.Reconcile, object *model.Object) bool {
	for read := range r.Reads.All() {
		if read.Kind == object.Kind && read.Name == object.Name {
			return true
		}
	}
	return false
}

// redone reports whether an effect repeats one that the missed write had recorded as done.
func redone(r *model.Reconcile, e, earlier rule.Effect, write *model.Call) bool {
	switch {
	case e.Call == nil:
		return e.Object.SameName(write.Object) || r.IsAbout(write.Object)
	case e.Call.Verb == model.Create:
		return r.Looks(e.Object) == 0
	case e.Call.Verb == model.Delete:
		return e.Object.UID != earlier.Object.UID
	case e.Object.SameName(write.Object):
		// The same value was stored twice, so this write undid a later one.
		return !e.Call.Locked && e.Change.New == earlier.Change.New && e.Change.Old != earlier.Change.Old
	}
	// A write that takes what it read on to a new value is the next step.
	nextStep := (e.Progress == rule.New || e.Progress == rule.Periodic) && r.Looks(e.Object) > 0 && !e.Change.IsClock()
	return !nextStep && e.Call.Subresource == "" && len(r.Notes.Others) == 0 && slices.ContainsFunc(r.Calls, func(c *model.Call) bool {
		return operationOf(c) == operationOf(write) && sameAim(c, write)
	})
}

func staleFault(repeats []repeat) *rule.Fault {
	r := repeats[0]
	f := rule.On(rule.Proven, r.reconcile.Controller, r.reconcile.Object)
	f.Count, f.Variant = len(repeats), r.Step().What
	for _, each := range series.Ends(repeats) {
		if each.Call != nil {
			f.Site = each.Call.Site
			f.CiteCalls(each.Call)
		}
		f.CiteReconciles(each.reconcile)
		f.CiteCause(&each.missed.Write)
		f.Concern(each.missed.Object)
	}
	f.Summary = fmt.Sprintf("A cached read missed our own write, so a step ran again (%s): %s.", words.Times(len(repeats)), r.Effect)
	f.Fix = "before this step, read through the manager's APIReader, or wait until the cache shows the version that you wrote."
	if r.Call != nil && r.Call.Verb == model.Create {
		f.Summary = fmt.Sprintf("A cached read missed our own write, so a duplicate was created (%s): %s.", words.Times(len(repeats)), r.Object)
		f.Fix = "give the child a name that follows from the spec, so that a repeat meets AlreadyExists; or count children through the manager's APIReader."
	}
	f.Detail("We wrote", words.MissedWrite(r.missed))
	f.Detail("The read", words.MissedRead(r.missed))
	return f
}
