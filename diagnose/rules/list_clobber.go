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

var listClobber = rule.Rule{
	ID:    "list-clobber",
	Fault: "An unlocked patch erased another writer's finalizer, owner or condition.",
	Evidence: `A write that named no resourceVersion removed an entry of metadata.finalizers, metadata.ownerReferences
		or status.conditions which the caller had never seen. Where the caller had seen it, or that is unknown, it
		is suspected if the entry was another manager's and the write replaced the list to add, remove or
		restate one of its own. The finding gives the lost entry and whose it was.`,
	Healthy: `Removing one's own entry; a patch locked to the resourceVersion; a strategic merge patch that adds one.`,
	Fix: `A merge patch replaces a list whole. Change the list that you read, and lock the patch with
		client.MergeFromWithOptimisticLock; or use server-side Apply on a list that is keyed.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkListClobber,
	Causes:      []string{"field-fight", "ownership-drift", "hot-loop"},
}

// clobber is a write and the entries that it erased.
type clobber struct {
	call       *model.Call
	erased     model.Changes
	confidence rule.Confidence
}

func checkListClobber(facts *rule.Facts) (faults []*rule.Fault) {
	var clobbers []clobber
	for _, call := range facts.Calls {
		if call.Locked || !call.Landed() {
			continue
		}
		for _, list := range sharedLists {
			if c := clobbered(facts, call, list); len(c.erased) > 0 {
				clobbers = append(clobbers, c)
			}
		}
	}
	for _, same := range series.GroupBy(clobbers, func(c clobber) operation { return operationOf(c.call) }) {
		c := slices.MinFunc(same, func(a, b clobber) int { return cmp.Compare(a.confidence, b.confidence) })
		f := rule.InCalls(c.confidence, c.call)
		for _, each := range series.Ends(same) {
			f.CiteCalls(each.call)
		}
		f.Count, f.Paths = len(same), c.erased
		owner := words.Writer(c.erased[0].Manager)
		if rival := c.call.Notes.Rival; rival.Changes.Touch(c.erased[0].Path) {
			owner = words.Rival(rival)
			f.CiteCause(rival.Write)
		}
		f.Summary = fmt.Sprintf("An unlocked %s replaced a whole list and erased an entry of %s (%s).", words.Method(c.call), owner, words.Times(len(same)))
		f.Detail("Erased", words.Paths(c.erased))
		f.Detail("You changed", words.Changes(series.Where(c.call.Intent, func(change model.Change) bool { return !c.erased.Touch(change.Path) })))
		f.Fix = "change the list that you read, and lock the patch: client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})."
		faults = append(faults, f)
	}
	return faults
}

func clobbered(facts *rule.Facts, call *model.Call, list string) clobber {
	changes := call.Changed()
	if len(changes) == 0 {
		changes = call.Intent // The answer to the write that lets an object go shows nothing of it.
	}
	removed := series.Where(changes, func(c model.Change) bool { return c.Op == model.Remove && isEntry(c.Path, list) })
	if len(removed) == 0 {
		return clobber{}
	}
	rival := call.Notes.Rival
	others := series.Where(removed, func(c model.Change) bool {
		adder := adderOf(facts, call, c.Path)
		theirRemoval := slices.ContainsFunc(rival.Changes, func(r model.Change) bool { return r.Path == c.Path && r.Op == model.Remove })
		return !theirRemoval && (adder == nil || adder.Controller != call.Controller)
	})
	unseen := series.Where(others, func(c model.Change) bool {
		return !call.Intent.Touch(c.Path) && (rival.Changes.Touch(c.Path) || !call.Blind && call.Intent.Touch(list) && call.Verb != model.Apply)
	})
	if len(unseen) > 0 {
		return clobber{call, unseen, rule.Proven}
	}
	foreign := series.Where(others, func(c model.Change) bool {
		return c.Manager != "" && c.Manager != call.Manager || call.Verb != model.Apply && adderOf(facts, call, c.Path) != nil
	})
	// An entry may be ours though another wrote it, so removing it and nothing else proves little.
	ownChange := len(removed) > len(foreign) || slices.ContainsFunc(changes, func(c model.Change) bool {
		return c.Op != model.Remove && model.Under(c.Path, list)
	})
	restates := !call.State.Deleting && call.Patch != "json" && latestWrite(facts, call, func(write *model.Call, c model.Change) bool {
		return write.Controller == call.Controller && c.Op == model.Add && isEntry(c.Path, list) && !removed.Touch(c.Path)
	}) != nil
	if !ownChange && !restates || call.Patch == "strategic" {
		return clobber{}
	}
	return clobber{call, foreign, rule.Suspected}
}

// adderOf finds the recent write that added an entry which a call removed, or gives nil.
func adderOf(facts *rule.Facts, call *model.Call, path string) *model.Call {
	return latestWrite(facts, call, func(_ *model.Call, c model.Change) bool { return c.Path == path && c.Op == model.Add })
}

// latestWrite finds the last of the recent writes before a call that made some change.
func latestWrite(facts *rule.Facts, call *model.Call, made func(*model.Call, model.Change) bool) *model.Call {
	const lately = 256
	for _, write := range slices.Backward(writesBefore(facts, call.Object, call.Start, lately)) {
		if slices.ContainsFunc(write.Changed(), func(c model.Change) bool { return made(write, c) }) {
			return write
		}
	}
	return nil
}
