package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var listClobber = Rule{
	ID:    "list-clobber",
	Fault: "An unlocked patch erased another writer's finalizer, owner or condition.",
	Evidence: `A write that named no resourceVersion removed an entry of metadata.finalizers, metadata.ownerReferences
		or status.conditions which the caller had never seen. Where the caller had seen it, or that is unknown, it
		is suspected if the entry was another manager's and the write replaced the list to add, remove or
		restate one of its own. The finding gives the lost entry and whose it was.`,
	Healthy: `Removing one's own entry; a patch locked to the resourceVersion; a strategic merge patch that adds one.`,
	Fix: `A merge patch replaces a list whole. Change the list that you read, and lock the patch with
		client.MergeFromWithOptimisticLock; or use server-side Apply on a list that is keyed.`,
	FromOutside: true,
	check:       checkListClobber,
	causes:      []string{"field-fight", "ownership-drift", "hot-loop"},
}

// clobber is a write and the entries that it erased.
type clobber struct {
	call       *collector.Call
	erased     []schema.Change
	confidence Confidence
}

func checkListClobber(ix *index) (faults []*fault) {
	var clobbers []clobber
	for _, call := range ix.Calls {
		if call.Locked || !stored(call) {
			continue
		}
		for _, list := range sharedLists {
			if c := ix.clobbered(call, list); len(c.erased) > 0 {
				clobbers = append(clobbers, c)
			}
		}
	}
	for _, same := range groupBy(clobbers, func(c clobber) operation { return operationOf(c.call) }) {
		c := slices.MinFunc(same, func(a, b clobber) int { return cmp.Compare(a.confidence, b.confidence) })
		f := faultIn(c.confidence, c.call)
		for _, each := range ends(same) {
			f.citeCalls(each.call)
		}
		f.Count, f.paths = len(same), c.erased
		owner := writer(c.erased[0].Manager)
		if rival := notes(c.call).Rival; touches(rival.Changes, c.erased[0].Path) {
			owner = rivalName(rival)
			f.citeCause(rival.Write)
		}
		f.Summary = fmt.Sprintf("An unlocked %s replaced a whole list and erased an entry of %s (%s).", method(c.call), owner, times(len(same)))
		f.detail("Erased", listPaths(c.erased))
		f.detail("You changed", listChanges(where(c.call.Intent, func(change schema.Change) bool { return !touches(c.erased, change.Path) })))
		f.Fix = "change the list that you read, and lock the patch: client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})."
		faults = append(faults, f)
	}
	return faults
}

// isEntry reports whether path is a whole entry of a list.
func isEntry(path, list string) bool {
	key, ok := strings.CutPrefix(path, list+"[")
	return ok && strings.IndexByte(key, ']') == len(key)-1
}

func (ix *index) clobbered(call *collector.Call, list string) clobber {
	changes := call.Changed()
	if len(changes) == 0 {
		changes = call.Intent // The answer to the write that lets an object go shows nothing of it.
	}
	removed := where(changes, func(c schema.Change) bool { return c.Op == schema.Remove && isEntry(c.Path, list) })
	if len(removed) == 0 {
		return clobber{}
	}
	rival := notes(call).Rival
	others := where(removed, func(c schema.Change) bool {
		adder := ix.adder(call, c.Path)
		theirRemoval := slices.ContainsFunc(rival.Changes, func(r schema.Change) bool { return r.Path == c.Path && r.Op == schema.Remove })
		return !theirRemoval && (adder == nil || adder.Controller != call.Controller)
	})
	unseen := where(others, func(c schema.Change) bool {
		return !touches(call.Intent, c.Path) && (touches(rival.Changes, c.Path) || !call.Blind && touches(call.Intent, list) && call.Verb != schema.Apply)
	})
	if len(unseen) > 0 {
		return clobber{call, unseen, Proven}
	}
	foreign := where(others, func(c schema.Change) bool {
		return c.Manager != "" && c.Manager != call.Manager || call.Verb != schema.Apply && ix.adder(call, c.Path) != nil
	})
	// An entry may be ours though another wrote it, so removing it and nothing else proves little.
	ownChange := len(removed) > len(foreign) || slices.ContainsFunc(changes, func(c schema.Change) bool {
		return c.Op != schema.Remove && under(c.Path, list)
	})
	restates := !call.State.Deleting && call.Patch != "json" && ix.latestWrite(call, func(write *collector.Call, c schema.Change) bool {
		return write.Controller == call.Controller && c.Op == schema.Add && isEntry(c.Path, list) && !touches(removed, c.Path)
	}) != nil
	if !ownChange && !restates || call.Patch == "strategic" {
		return clobber{}
	}
	return clobber{call, foreign, Suspected}
}

// adder finds the recent write that added an entry which a call removed, or gives nil.
func (ix *index) adder(call *collector.Call, path string) *collector.Call {
	return ix.latestWrite(call, func(_ *collector.Call, c schema.Change) bool { return c.Path == path && c.Op == schema.Add })
}

// latestWrite finds the last of the recent writes before a call that made some change.
func (ix *index) latestWrite(call *collector.Call, made func(*collector.Call, schema.Change) bool) *collector.Call {
	writes := ix.writesBefore(call.Object, call.Start)
	for _, write := range slices.Backward(writes[max(0, len(writes)-lately):]) {
		if slices.ContainsFunc(write.Changed(), func(c schema.Change) bool { return made(write, c) }) {
			return write
		}
	}
	return nil
}
