package diagnose

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var staleRead = Rule{
	ID:    "stale-read",
	Fault: "A side effect rested on a cached version older than our own write.",
	Evidence: `A cached read did not show an earlier write for the same request, and the reconcile then did again what
		the earlier one had done: it created or deleted another child, ran the same action, or repeated a write
		that was stored. The finding gives the write, the read that missed it, and the cache's lag.`,
	Healthy: `A stale read with no effect, as when the repeated Create meets AlreadyExists or the repeated Update a
		conflict; a real scale-up; something that every reconcile does.`,
	Fix: `Make the repeat harmless: give children names that follow from the spec, and lock writes to the
		resourceVersion. Before a step that must not run twice, read through the manager's APIReader, or remember
		the version that you wrote and wait until the cache shows it.`,
	check:  checkStaleRead,
	causes: []string{"lost-race"},
}

// repeat is a side effect that a reconcile made again because it missed a write.
type repeat struct {
	effect
	pass   *collector.Reconcile
	missed schema.Missed
}

func checkStaleRead(ix *index) (faults []*fault) {
	for _, passes := range ix.requests.all {
		var repeats []repeat
		for _, pass := range passes {
			for _, missed := range first(passNotes(pass).Missed, nearby) {
				if e, ok := ix.restedOn(pass, missed); ok {
					repeats = append(repeats, repeat{e, pass, missed})
					break
				}
			}
		}
		for _, same := range groupBy(repeats, repeat.step) {
			faults = append(faults, staleFault(same))
		}
	}
	return faults
}

// step identifies the code behind an effect, whatever name a created object got.
func (e effect) step() place {
	if e.call != nil && e.call.Verb == schema.Create {
		return place{schema.Object{Kind: e.object.Kind}, e.call.Site}
	}
	return e.place
}

func stepsTaken(pass *collector.Reconcile) map[place]effect {
	taken := map[place]effect{}
	for e := range effects(pass) {
		taken[e.step()] = e
	}
	return taken
}

func (ix *index) restedOn(pass *collector.Reconcile, missed schema.Missed) (effect, bool) {
	if !changedSomething(pass) {
		return effect{}, false
	}
	write := ix.write(missed.Object, &missed.Write, pass.End)
	if write == nil || write.Reconcile == nil || write.Reconcile == pass || requestOf(write.Reconcile) != requestOf(pass) ||
		!ix.sameOrders(write.Reconcile, pass) {
		return effect{}, false
	}
	if write.Verb == schema.Create || write.Verb == schema.Delete {
		return miscounted(pass, missed, write)
	}

	before := stepsTaken(write.Reconcile)
	var routine map[place]effect
	later := first(ix.passesAfter(pass), nearby)
	if i := slices.IndexFunc(later, func(p *collector.Reconcile) bool { return len(passNotes(p).Missed) == 0 }); i >= 0 && ix.sameOrders(pass, later[i]) {
		routine = stepsTaken(later[i])
	}
	for e := range effects(pass) {
		earlier, repeated := before[e.step()]
		if _, always := routine[e.step()]; repeated && !always && redone(pass, e, earlier, write) {
			return e, true
		}
	}
	return effect{}, false
}

// sameOrders reports whether nobody else changed the request's spec between two reconciles.
func (ix *index) sameOrders(earlier, later *collector.Reconcile) bool {
	if earlier.State.Generation == later.State.Generation && later.State.Generation > 0 || earlier.Version == later.Version {
		return earlier.State.Deleting == later.State.Deleting
	}
	return slices.ContainsFunc(first(ix.writesAfter(later.Object, earlier.Start), nearby), func(c *collector.Call) bool {
		return c.BaseVersion == earlier.Version && c.Version == later.Version
	})
}

// miscounted finds a child that was created or deleted because a List missed the last one. A
// reconcile that meets the missed child again, by its name, has not miscounted.
func miscounted(pass *collector.Reconcile, missed schema.Missed, write *collector.Call) (effect, bool) {
	if missed.Read != schema.List || slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool {
		return c.Object.Kind == write.Object.Kind && (c.Object.Name == write.Object.Name || !c.IsWrite())
	}) {
		return effect{}, false
	}
	for e := range effects(pass) {
		if e.call != nil && e.call.Verb == write.Verb && e.call.Site == write.Site && e.object.Kind == write.Object.Kind && !lookedUp(pass, e.object) {
			return e, true
		}
	}
	return effect{}, false
}

func lookedUp(pass *collector.Reconcile, object schema.Object) bool {
	for read := range pass.Reads.All() {
		if read.Kind == object.Kind && read.Name == object.Name {
			return true
		}
	}
	return false
}

// redone reports whether an effect repeats one that the missed write had recorded as done.
func redone(pass *collector.Reconcile, e, earlier effect, write *collector.Call) bool {
	marked := write.Object.Named()
	switch {
	case e.call == nil:
		return e.object == marked || isRequest(pass, marked)
	case e.call.Verb == schema.Create:
		return looks(pass, e.object) == 0
	case e.call.Verb == schema.Delete:
		return e.call.Object.UID != earlier.call.Object.UID
	case e.object == marked:
		// The same value was stored twice, so this write undid a later one.
		return !e.call.Locked && e.change.New == earlier.change.New && e.change.Old != earlier.change.Old
	}
	return e.call.Subresource == "" && len(passNotes(pass).News) == 0 && slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool {
		return operationOf(c) == operationOf(write) && sameAim(c, write)
	})
}

func staleFault(repeats []repeat) *fault {
	r := repeats[0]
	f := newFault(Proven, r.pass.Controller, r.pass.Object)
	f.Count, f.variant = len(repeats), r.step().what
	for _, each := range ends(repeats) {
		if each.call != nil {
			f.Site = each.call.Site
			f.citeCalls(each.call)
		}
		f.citePasses(each.pass)
		f.citeCause(&each.missed.Write)
		f.concern(each.missed.Object)
	}
	f.Summary = fmt.Sprintf("A cached read missed our own write, so a step ran again (%s): %s.", times(len(repeats)), r.effect)
	f.Fix = "before this step, read through the manager's APIReader, or wait until the cache shows the version that you wrote."
	if r.call != nil && r.call.Verb == schema.Create {
		f.Summary = fmt.Sprintf("A cached read missed our own write, so a duplicate was created (%s): %s.", times(len(repeats)), r.object)
		f.Fix = "give the child a name that follows from the spec, so that a repeat meets AlreadyExists; or count children through the manager's APIReader."
	}
	f.detail("We wrote", missedWrite(r.missed))
	f.detail("The read", missedRead(r.missed))
	return f
}

func missedWrite(m schema.Missed) string {
	return m.Verb + " " + m.Object.String() + atVersion(m.Wrote)
}

func missedRead(m schema.Missed) string {
	saw := "did not hold it"
	if m.Saw != "" {
		saw = "still saw version " + m.Saw
	}
	return fmt.Sprintf("a cached %s %s later %s", m.Read, terminal.Duration(m.Lag), saw)
}

func atVersion(version string) string {
	if version == "" {
		return ""
	}
	return " @" + version
}
