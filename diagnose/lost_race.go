package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var lostRace = Rule{
	ID:    "lost-race",
	Fault: "Conflicts keep a change from landing, or make an action run again.",
	Evidence: `Writes of one change to one object got a 409 over its resourceVersion, and it mattered: an action
		or a Create before the write ran again, the change lost to three versions in a row and never landed, it
		lost in five reconciles before it did, or retries kept sending a version that was known to be old. Three
		losses are suspected where slow untraced work came before each, or the recording ends on them. The finding names the winner (an
		outsider, a sibling controller, our own earlier write), both sides' paths and the time lost.`,
	Healthy: `A conflict that is retried and lands with nothing repeated, as in retry.RetryOnConflict and the Flux
		and Cluster API patch helpers; a conflict after which the change is no longer needed.`,
	Fix: `Where the two sides change different fields, send a patch, which needs the RBAC verb "patch"; for labels,
		annotations and finalizers --patch-metadata does that with no change to the code. Finalizers and
		conditions are lists that a merge patch replaces whole, so keep the lock for them, and read again just
		before the write. Never ignore a conflict unless another reconcile is certain.`,
	FromOutside: true,
	check:       checkLostRace,
	causes:      []string{"stuck-finalizer"},
}

const (
	// lossesWhileOpen and lossesBeforeLanding count the versions that one change lost to.
	lossesWhileOpen     = 3
	lossesBeforeLanding = 5
	// futileRetries is how many retries of a version known to be old show that nothing reads again.
	futileRetries = 3
	// slowWork is untraced time before a write that suggests an action.
	slowWork = 30 * time.Millisecond
	// cacheLag is longer than a healthy cache stays behind.
	cacheLag = time.Second
)

// race is one change's run of conflicts.
type race struct {
	lost []*collector.Call
	// landed is the write that carried the change in the end.
	landed *collector.Call
	// dropped is true where a later reconcile no longer wanted the change.
	dropped bool
}

func checkLostRace(ix *index) (faults []*fault) {
	for _, history := range ix.histories.all {
		if !slices.ContainsFunc(history, lostVersion) {
			continue
		}
		for _, writes := range groupBy(history, authorOf) {
			for _, race := range ix.races(writes) {
				faults = append(faults, judgeRace(race))
			}
		}
	}
	return faults
}

// author is one controller's way to one object.
type author struct {
	process                 *collector.Process
	controller, subresource string
}

func authorOf(call *collector.Call) author {
	return author{call.Process, call.Controller, call.Subresource}
}

// races splits one author's conflicts by the change that they were about.
func (ix *index) races(writes []*collector.Call) []*race {
	const maxOpen = 8
	var all, open []*race
	for _, write := range writes {
		open = slices.DeleteFunc(open, func(r *race) bool { return ix.abandoned(r, write.Start) })
		i := slices.IndexFunc(open, func(r *race) bool { return sameChange(last(r.lost), write) })
		switch {
		case lostVersion(write) && i >= 0:
			open[i].lost = append(open[i].lost, write)
		case lostVersion(write):
			all = append(all, &race{lost: []*collector.Call{write}})
			open = append(open[max(0, len(open)-maxOpen):], last(all))
		case !write.Failed() && i >= 0:
			open[i].landed = write
			open = slices.Delete(open, i, i+1)
		}
	}
	for _, r := range open {
		ix.abandoned(r, ix.End)
	}
	return all
}

func sameChange(earlier, later *collector.Call) bool {
	if len(earlier.Intent) == 0 || len(later.Intent) == 0 {
		return earlier.Verb == later.Verb && earlier.Site == later.Site || later.Blind
	}
	return overlap(earlier.Intent, later.Intent)
}

// sameAim reports whether two attempts set some field to the same value, or only the time.
func sameAim(a, b *collector.Call) bool {
	return len(a.Intent) == 0 || slices.ContainsFunc(a.Intent, func(c schema.Change) bool { return sets(b.Intent, c) }) || onlyClocks(a.Intent)
}

// abandoned reports whether a race was over by some moment: a reconcile had succeeded without
// writing the object, or spans are missing, among which the change may have landed.
func (ix *index) abandoned(r *race, by collector.Time) bool {
	latest := last(r.lost)
	r.dropped = !latest.Process.Whole(latest.End, by)
	if next := ix.passesAfter(latest.Reconcile); len(next) > 0 && next[0].End <= by && next[0].Error == "" {
		r.dropped = r.dropped || !slices.ContainsFunc(next[0].Calls, func(c *collector.Call) bool {
			return c.Object.Named() == latest.Object.Named() && c.Failed()
		})
	}
	return r.dropped
}

func judgeRace(r *race) *fault {
	open := r.landed == nil && !r.dropped
	// Once a change has landed, attempts that its own input overtook were not worth landing.
	versions, passes := 0, 0
	for i, lost := range r.lost {
		if !open && !sameAim(lost, last(r.lost)) {
			continue
		}
		if i == 0 || lost.BaseVersion != r.lost[i-1].BaseVersion {
			versions++
		}
		if passes == 0 || lost.Reconcile != r.lost[i-1].Reconcile {
			passes++
		}
	}
	repeated, repeats := r.repeatedWork()
	futile := r.futile()

	confidence := Proven
	switch {
	case repeats > 0, futile:
	case open && versions >= lossesWhileOpen && (passes > 1 || len(r.lost) > lossesWhileOpen):
		if versions < lossesBeforeLanding && afterwards(&r.lost[0].Span) < lasting {
			confidence = Suspected // The next attempt might have landed.
		}
	case versions > lossesBeforeLanding, versions == lossesBeforeLanding && passes >= versions:
	case min(versions, passes) >= lossesWhileOpen && !slices.ContainsFunc(r.lost, cameQuickly):
		confidence = Suspected
	default:
		return nil
	}

	winners := commonest(first(r.lost, nearby), func(c *collector.Call) [2]string {
		return [2]string{string(notes(c).Rival.Relation), notes(c).Rival.Manager}
	})
	latest := last(winners)
	rival := notes(latest).Rival
	f := faultIn(confidence, r.lost...)
	f.citeCause(rival.Write)
	f.paths = latest.Intent
	attempts, end := len(r.lost), last(r.lost).End
	if r.landed != nil {
		attempts, end = attempts+1, r.landed.Start
		f.citeCalls(r.landed)
	}
	f.Lost = end.Sub(r.lost[0].Start)

	f.Summary = fmt.Sprintf("%d of %s lost to %s", len(r.lost), terminal.Count(attempts, method(latest)), rivalName(rival))
	if len(winners) < min(len(r.lost), nearby) {
		f.Summary += " and others"
	}
	switch {
	case repeats > 1 && repeats >= attempts-1:
		f.Summary += "; " + repeated + " ran again each time"
	case repeats > 0:
		f.Summary += "; " + repeated + " ran again " + times(repeats)
	case futile:
		f.Summary += "; each was a retry of the same version, " + latest.BaseVersion
	case confidence == Suspected && !open:
		f.Summary += "; the slow work before the write ran again each time"
	}
	if open {
		f.Summary += "; the change never landed"
	}
	f.Summary += "."
	f.detail("You changed", listPaths(latest.Intent))
	theirs := listPaths(rival.Changes)
	if len(latest.Intent) > 0 && len(rival.Changes) > 0 && !overlap(latest.Intent, rival.Changes) {
		theirs += " (no field in common)"
	}
	f.detail("They changed", theirs)
	f.Fix = raceFix(latest, rival, futile)
	return f
}

func raceFix(lost *collector.Call, rival schema.Rival, futile bool) string {
	switch {
	case futile:
		return "read the object again inside the retry, and make the change on that copy."
	case rival.Relation == schema.Self:
		return "carry the object that the earlier write returned into this one, or make the two one write."
	case lost.Subresource == "" && lost.Verb == schema.Update && lost.Patch == "" && allUnder(lost.Intent, "metadata.annotations", "metadata.labels"):
		return `patch the metadata (RBAC verb "patch"), or start the operator with --patch-metadata.`
	case touchesSharedList(lost.Intent), overlap(lost.Intent, rival.Changes), lost.Verb == schema.Delete:
		return "keep the lock, which protects the other writer's data, and narrow the window: after the slow work, read the object again and write at once, inside retry.RetryOnConflict."
	}
	return `send only your fields, as a patch without the resourceVersion (RBAC verb "patch"); or read the object again just before the write.`
}
