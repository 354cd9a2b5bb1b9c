package diagnose

import (
	"fmt"
	"slices"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// futile reports whether retries sent the same version again without reading the object, or long
// after the newer one had arrived.
func (r *race) futile() bool {
	stale := 0
	inner := 0
	for i, retry := range r.lost[1:] {
		before := r.lost[i]
		if inner++; retry.BaseVersion != before.BaseVersion || retry.Reconcile != before.Reconcile {
			inner = 0
		}
		if inner >= futileRetries && inner < nearby && retry.Reconcile != nil && looks(retry.Reconcile, retry.Object) < inner {
			return true
		}
		if retry.BaseVersion == before.BaseVersion && notes(retry).Rival.Before > cacheLag {
			stale++
		}
	}
	return stale >= futileRetries
}

// cameQuickly reports whether a reconcile spent little time of its own before a call.
func cameQuickly(call *collector.Call) bool {
	if call.Reconcile == nil {
		return true
	}
	own := call.Start.Sub(call.Reconcile.Start)
	for _, other := range call.Reconcile.Calls {
		if other.Start >= call.Start {
			break
		}
		own -= other.Duration()
	}
	return own < slowWork
}

// repeatedWork names a side effect that came before a lost write and again before the next attempt.
func (r *race) repeatedWork() (what string, repeats int) {
	var latestAction *collector.Action
	var latestCreate *collector.Call
	for i, lost := range r.lost {
		next := r.landed
		if i+1 < len(r.lost) {
			next = r.lost[i+1]
		}
		if next == nil || lost.Reconcile == nil || next.Reconcile == nil {
			continue
		}
		if missedOwnWrite(next.Reconcile, next.Object) {
			continue // the stale read made it run again, not the conflict
		}
		if action := repeatedAction(lost, next); action != nil {
			latestAction, repeats = action, repeats+1
		} else if create := repeatedCreate(lost, next); create != nil {
			latestCreate, repeats = create, repeats+1
		}
	}
	if latestAction != nil {
		return fmt.Sprintf("action %q", latestAction.Name), repeats
	} else if latestCreate != nil {
		return "the Create of a " + latestCreate.Object.Kind, repeats
	}
	return "", 0
}

// repeatedAction finds an action that a lost write was to record, and that ran again before the
// next attempt. The request's own object records actions on objects that get no write of their own.
func repeatedAction(lost, next *collector.Call) *collector.Action {
	pass := lost.Reconcile
	for _, action := range steps(pass).Actions {
		target := action.Object.Named()
		if action.Result != schema.Done || action.Start > lost.Start || target != lost.Object.Named() && (!isRequest(pass, lost.Object) ||
			slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return c.IsWrite() && c.Object.Named() == target })) {
			continue
		}
		for _, redone := range steps(next.Reconcile).Actions {
			if redone.Name == action.Name && redone.Object.Named() == target && redone.Start > lost.End && redone.Start < next.Start {
				return redone
			}
		}
	}
	return nil
}

// repeatedCreate finds an object that was made again, without a look at those that exist, because
// the write that was to record the first on the request's object was lost.
func repeatedCreate(lost, next *collector.Call) *collector.Call {
	if !isRequest(lost.Reconcile, lost.Object) || slices.ContainsFunc(next.Reconcile.Calls, (*collector.Call).Harmless) {
		return nil
	}
	for _, redone := range first(next.Reconcile.Calls, nearby) {
		if redone.Verb == schema.Create && stored(redone) && redone.Start > lost.End && redone.Start < next.Start && looks(next.Reconcile, redone.Object) == 0 &&
			slices.ContainsFunc(lost.Reconcile.Calls, func(c *collector.Call) bool {
				return c.Verb == schema.Create && stored(c) && c.Start < lost.Start && c.Site == redone.Site && c.Object.Kind == redone.Object.Kind
			}) {
			return redone
		}
	}
	return nil
}
