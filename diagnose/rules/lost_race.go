package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var lostRace = rule.Rule{
	ID:    "lost-race",
	Fault: "Conflicts keep a change from landing, or make an action run again.",
	Evidence: `One conflict is normal, so the rule asks what it cost. It reports a change whose loss made an action or a
		Create run again, one that loses attempt after attempt, and a retry loop that keeps sending a version known to
		be old. Slow untraced work before each lost write suggests an action, and is suspected. The finding names the
		winner (an outsider, a sibling controller, our own earlier write) and both sides' paths. Its totals cover
		every write that the same code lost.`,
	Healthy: `A conflict that is retried and lands with nothing repeated, as in retry.RetryOnConflict and the Flux
		and Cluster API patch helpers; a conflict after which the change is no longer needed.`,
	Fix: `Where the two sides change different fields, send a patch, which needs the RBAC verb "patch"; for labels,
		annotations and finalizers --patch-metadata does that with no change to the code. Finalizers and
		conditions are lists that a merge patch replaces whole, so keep the lock for them, and read again just
		before the write. Never ignore a conflict unless another reconcile is certain.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkLostRace,
	Causes:      []string{"stuck-finalizer"},
}

// race is one change's run of conflicts.
type race struct {
	lost []*model.Call
	// landed is the write that carried the change in the end, if the recording has one.
	landed *model.Call
	verdict
}

// code is one place that writes objects of one kind.
type code struct{ controller, verb, subresource, site, kind string }

func codeOf(call *model.Call) code {
	return code{call.Controller, call.Verb, call.Subresource, call.Site, call.Object.Kind}
}

func checkLostRace(facts *rule.Facts) (faults []*rule.Fault) {
	var races []*race
	for _, history := range facts.Histories {
		for _, losses := range series.GroupBy(series.Where(history, (*model.Call).LostVersion), attemptOf) {
			for _, lost := range series.Split(losses, func(a, b *model.Call) bool {
				return !sameChange(a, b) || raceEnded(facts.Between(&a.Span, &b.Span), a) != rule.No
			}) {
				r, last := &race{lost: lost}, series.Last(lost)
				r.landed, _ = rule.Happened(facts.After(&last.Span), history, func(c *model.Call) bool { return lands(c, last) })
				r.verdict = judgeRace(facts, r)
				races = append(races, r)
			}
		}
	}
	for _, same := range series.GroupBy(races, func(r *race) code { return codeOf(r.lost[0]) }) {
		faults = append(faults, raceFaults(facts, same)...)
	}
	return faults
}

func sameChange(earlier, later *model.Call) bool {
	if len(earlier.Intent) == 0 || len(later.Intent) == 0 {
		return earlier.Verb == later.Verb && earlier.Site == later.Site || later.Blind
	}
	return earlier.Intent.Overlap(later.Intent)
}

func lands(write, lost *model.Call) bool {
	return !write.Failed() && write.Controller == lost.Controller && write.Subresource == lost.Subresource && sameChange(lost, write)
}

// raceEnded asks whether a lost change landed, or a reconcile did without it.
func raceEnded(w rule.Window, lost *model.Call) rule.Answer {
	if answer := w.OwnWrite(lost.Object, func(c *model.Call) bool { return lands(c, lost) }); answer != rule.No {
		return answer
	}
	return w.Reconcile(func(r *model.Reconcile) bool {
		return r.Error == "" && !slices.ContainsFunc(r.Calls, func(c *model.Call) bool { return c.Object.SameName(lost.Object) && c.Failed() })
	})
}

// raceFaults tells the worst of one code's races, and counts them all.
func raceFaults(facts *rule.Facts, races []*race) (faults []*rule.Fault) {
	serious := series.Where(races, func(r *race) bool { return r.confidence != "" })
	if len(serious) == 0 {
		return nil
	}
	byObject := series.GroupBy(races, func(r *race) model.Object { return r.lost[0].Object.Named() })
	var total raceTotals
	for _, own := range byObject {
		total.attempts += len(series.Where(facts.Writes(own[0].lost[0].Object), func(c *model.Call) bool { return codeOf(c) == codeOf(own[0].lost[0]) }))
		for _, r := range own {
			total.lost, total.repeats = total.lost+len(r.lost), total.repeats+r.repeats
		}
	}
	total.objects = len(byObject)
	for _, own := range byObject {
		worst := slices.MinFunc(own, worseRace)
		f := rule.InCalls(cmp.Or(worst.confidence, rule.Suspected), worst.lost...)
		f.Count, f.Minor, f.Variant = 0, worst.confidence == "", worst.lost[0].Verb+worst.lost[0].Subresource
		for _, r := range own {
			end := series.Last(r.lost).End
			if f.Count += len(r.lost); r.landed != nil {
				end = r.landed.Start
			}
			f.Cost(r.lost[0].Start, end)
		}
		if worst.neverLanded || worst.landed == nil && len(worst.lost) >= innerRetries {
			f.Severity = rule.Blocking
		}
		if !f.Minor {
			worst.tell(f, total)
		}
		faults = append(faults, f)
	}
	return faults
}

func worseRace(a, b *race) int {
	const harmless = "~" // It sorts after every confidence.
	return cmp.Or(cmp.Compare(cmp.Or(a.confidence, harmless), cmp.Or(b.confidence, harmless)), cmp.Compare(len(b.lost), len(a.lost)))
}

type raceTotals struct{ objects, attempts, lost, repeats int }

func (r *race) tell(f *rule.Fault, total raceTotals) {
	early := series.First(r.lost, nearby)
	winners := series.Commonest(early, func(c *model.Call) [2]string { return [2]string{string(c.Notes.Rival.Relation), c.Notes.Rival.Manager} })
	lost := series.Last(winners)
	rival := lost.Notes.Rival
	if f.CiteCause(rival.Write); r.landed != nil {
		f.CiteCalls(r.landed)
	}
	f.Summary = fmt.Sprintf("%d of %s", total.lost, words.Count(total.attempts, words.Method(lost)))
	if total.objects > 1 {
		f.Summary += " on " + words.Count(total.objects, lost.Object.Kind)
	}
	if f.Summary += " lost to " + words.Rival(rival); len(winners) < len(early) {
		f.Summary += " and others"
	}
	switch {
	case r.repeats > 0:
		f.Summary += "; " + r.repeated + " ran again " + words.Times(total.repeats)
	case r.futile:
		f.Summary += "; each was a retry of the same version, " + lost.BaseVersion
	case r.slow:
		f.Summary += "; the slow work before the write ran again each time"
	}
	if r.neverLanded {
		f.Summary += "; the change never landed"
	}
	f.Summary += "."
	f.Detail("You changed", intent(lost))
	theirs := words.Paths(rival.Changes)
	if len(lost.Intent) > 0 && len(rival.Changes) > 0 && !lost.Intent.Overlap(rival.Changes) {
		theirs += " (no field in common)"
	}
	f.Detail("They changed", theirs)
	f.Paths, f.Fix = lost.Intent, raceFix(lost, r.futile)
}

func raceFix(lost *model.Call, futile bool) string {
	rival := lost.Notes.Rival
	switch {
	case futile:
		return "read the object again inside the retry, and make the change on that copy."
	case rival.Relation == model.Self:
		return "carry the object that the earlier write returned into this one, or make the two one write."
	case lost.Subresource == "" && lost.Verb == model.Update && lost.Patch == "" && lost.Intent.AllUnder("metadata.annotations", "metadata.labels"):
		if lost.Process.External {
			return `patch the metadata (RBAC verb "patch").`
		}
		return `patch the metadata (RBAC verb "patch"), or start the operator with --patch-metadata.`
	case slices.ContainsFunc(sharedLists, lost.Intent.Touch), lost.Intent.Overlap(rival.Changes), lost.Verb == model.Delete:
		return "keep the lock, which protects the other writer's data, and narrow the window: after the slow work, read the object again and write at once, inside retry.RetryOnConflict."
	}
	return `send only your fields, as a patch without the resourceVersion (RBAC verb "patch"); or read the object again just before the write.`
}
