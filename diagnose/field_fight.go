package diagnose

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var fieldFight = Rule{
	ID:    "field-fight",
	Fault: "One path goes back and forth between writers.",
	Evidence: `We wrote a field, another writer changed it, and we wrote it back, at least twice over, however slowly.
		The other writer may be an outsider, a sibling controller, or the same controller on behalf of another
		object. The finding gives the path, both writers and the cycles.`,
	Healthy: `One corrected drift; writers that change different paths; a value that moves on rather than back.`,
	Fix: `Give the field one owner. Leave it out of what you write (spec.replicas under an autoscaler, say) and keep
		the live value, or configure the other writer to leave it alone.`,
	FromOutside: true,
	check:       checkFieldFight,
	causes:      []string{"hot-loop", "lost-race", "throttled", "missed-wakeup", "stale-read"},
}

// fightCycles is how often our value must be undone and restored.
const fightCycles = 2

// side is one writer's hold on one path. Fingerprints compare only within a process.
type side struct {
	request
	path string
}

type stand struct {
	// change is the side's latest, which the write at that place in the history made.
	change schema.Change
	at     int
	// restored are the writes that put the side's value back.
	restored []*collector.Call
}

func sideOf(call *collector.Call, path string) side {
	if call.Reconcile != nil {
		return side{requestOf(call.Reconcile), path}
	}
	return side{request{process: call.Process, controller: call.Controller}, path}
}

func checkFieldFight(ix *index) (faults []*fault) {
	stands := map[side]stand{}
	for _, history := range ix.histories.all {
		if len(history) <= fightCycles {
			continue
		}
		if len(stands) > lately {
			stands = map[side]stand{} // Clearing a large map would cost its size every time.
		}
		clear(stands)
		var fought []side
		for i, write := range history {
			if !stored(write) || write.Object.Kind == "Lease" {
				continue
			}
			for _, change := range write.Changed() {
				key := sideOf(write, change.Path)
				s, known := stands[key]
				if known && undone(s.change, change) && byAnother(history[s.at:i+1], change.Path) || !known && takenBack(history[0], write, change.Path) {
					if s.restored = append(s.restored, write); len(s.restored) == fightCycles {
						fought = append(fought, key)
					}
				}
				stands[key] = stand{change, i, s.restored}
			}
		}
		// Both sides of a fight may be in the recording, and several paths may travel together.
		var told []schema.Change
		for _, key := range first(fought, nearby) {
			if touches(told, key.path) {
				continue
			}
			var paths []schema.Change
			for _, other := range first(fought, nearby) {
				if other.request == key.request {
					paths = append(paths, stands[other].change)
				}
			}
			told = append(told, paths...)
			faults = append(faults, ix.fight(stands[key].restored, paths))
		}
	}
	return faults
}

// undone reports whether a field had left the value of one change by the next, which went over the
// same ground. Removing a new value each time is how a request in an annotation is acknowledged.
func undone(earlier, later schema.Change) bool {
	return later.Old != earlier.New && (later.Old == earlier.Old || later.New == earlier.New && later.Op != schema.Remove)
}

// takenBack reports whether a write took a path back, on an object that the same side had created.
func takenBack(origin, write *collector.Call, path string) bool {
	return origin.Verb == schema.Create && sideOf(origin, path) == sideOf(write, path) && !under(path, "status") && write.Process.Whole(origin.Start, write.End) &&
		slices.ContainsFunc(notes(write).Takeovers, func(t schema.Takeover) bool { return t.Path == path })
}

// byAnother reports whether only another writer can have changed a path between the first and the
// last of some writes, with no new instruction to explain the last.
func byAnother(writes []*collector.Call, path string) bool {
	earlier, later := writes[0], last(writes)
	if !sameObject(earlier.Object, later.Object) || earlier.Version == later.Version || !later.Process.Whole(earlier.Start, later.End) ||
		later.BaseVersion == earlier.BaseVersion && later.BaseVersion != "" && later.AsIntended {
		return false
	}
	if under(path, "status") && earlier.State.Generation != later.State.Generation {
		return false
	}
	if pass := later.Reconcile; pass != nil && earlier.Reconcile != nil && earlier.Reconcile.State.Generation != pass.State.Generation &&
		!isRequest(pass, later.Object) {
		return false
	}
	return !slices.ContainsFunc(first(writes[1:len(writes)-1], nearby), func(c *collector.Call) bool {
		unknown := c.Outcome == schema.Unknown || stored(c) && (len(c.Changed()) == 0 || last(c.Changed()).Op == schema.Truncated)
		return sideOf(c, path) == sideOf(later, path) && (unknown || stored(c) && touches(c.Changed(), path))
	})
}

func (ix *index) fight(restored []*collector.Call, paths []schema.Change) *fault {
	call := last(restored)
	f := faultIn(Proven, restored...)
	f.paths, f.variant = paths, paths[0].Path
	opponent, sibling := ix.opponent(restored, paths[0].Path)
	if sibling != nil {
		f.accomplices = []string{sibling.Controller}
		f.citeCalls(sibling)
	}
	f.Summary = fmt.Sprintf("%s goes back and forth between us (%s) and %s: %s in %s.", paths[0].Path, writer(call.Manager), opponent,
		terminal.Count(len(restored), "cycle"), terminal.Duration(call.End.Sub(restored[0].Start)))
	f.detail("We write back", listChanges(paths))
	f.Fix = "give the field one owner: keep its live value and leave it out of your write, or stop the other writer from setting it."
	return f
}

// opponent names who undid a path, and gives its write where the recording holds it.
func (ix *index) opponent(restored []*collector.Call, path string) (string, *collector.Call) {
	call := last(restored)
	for _, other := range first(ix.writesAfter(call.Object, restored[len(restored)-2].Start), nearby) {
		switch {
		case other.Start > call.Start || sideOf(other, path) == sideOf(call, path) || !touches(other.Changed(), path):
		case other.Controller == call.Controller && other.Reconcile != nil:
			return "the same controller reconciling " + objectOf(other.Reconcile.Object).String(), other
		default:
			return fmt.Sprintf("controller %q (%s)", other.Controller, writer(other.Manager)), other
		}
	}
	for _, write := range ends(restored) {
		for _, takeover := range notes(write).Takeovers {
			if under(path, takeover.Path) || under(takeover.Path, path) {
				return writer(takeover.From), nil
			}
		}
		changes := slices.Concat(write.Changed(), notes(write).Rival.Changes)
		for _, news := range passNotes(write.Reconcile).News {
			if news.Object.Named() == write.Object.Named() {
				changes = append(changes, news.Changes...)
			}
		}
		// A removal names the owner before it, which is us.
		if i := slices.IndexFunc(changes, func(c schema.Change) bool { return c.Path == path && c.Manager != "" && c.Manager != write.Manager }); i >= 0 {
			return writer(changes[i].Manager), nil
		}
	}
	return writer(""), nil
}
