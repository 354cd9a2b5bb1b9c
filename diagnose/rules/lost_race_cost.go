package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// innerRetries is how often retry.DefaultRetry and the patch helpers try. Losing more is past their design.
	innerRetries = 5
	// slowWork is untraced time before a write that suggests an action: planning takes far less.
	slowWork = 30 * time.Millisecond
	// cacheLag is longer than a healthy cache stays behind.
	cacheLag = time.Second
)

// verdict is what a race cost. Its confidence is empty where that was nothing.
type verdict struct {
	confidence rule.Confidence
	// repeated names a side effect that ran again, so many times.
	repeated                  string
	repeats                   int
	futile, slow, neverLanded bool
}

func judgeRace(facts *rule.Facts, r *race) (v verdict) {
	first, last := r.lost[0], series.Last(r.lost)
	v.repeated, v.repeats = r.repeatedWork(facts)
	v.futile = r.isFutile()
	v.neverLanded = r.landed == nil && raceEnded(facts.Ever(&last.Span), last) == rule.No

	// Attempts that the change's own input overtook were not worth landing.
	losses := 0
	for _, sameGoal := range series.Split(r.lost, func(a, b *model.Call) bool { return !sameAim(a, b) }) {
		losses = max(losses, chancesLost(sameGoal))
	}
	v.slow = len(series.Where(r.lost, followedSlowWork)) >= again && losses >= again
	after := facts.After(&first.Span)
	// From outside, a client that no longer wants the change just goes quiet.
	stillTrying := last.Reconcile != nil || facts.After(&last.Span).Length() < cacheLag || last.End.Sub(first.Start) >= rule.Lasting
	switch {
	case v.repeats > 0, v.futile, losses >= innerRetries:
		v.confidence = rule.Proven
	case chancesLost(r.lost) >= again && stillTrying && raceEnded(after, first) == rule.No:
		v.confidence = persisted(after)
	case v.slow:
		v.confidence = rule.Suspected
	}
	return v
}

// chancesLost counts the versions that a change lost to. The retries of one call, in one reconcile or
// seen from outside, get one for free, so that the last of a helper's own attempts may still land.
func chancesLost(lost []*model.Call) int {
	versions := len(series.Split(lost, func(a, b *model.Call) bool { return a.BaseVersion != b.BaseVersion }))
	reconciles := len(series.Split(lost, func(a, b *model.Call) bool { return a.Reconcile != b.Reconcile }))
	if reconciles < versions {
		return versions - 1
	}
	return versions
}

// isFutile reports whether retries sent the same version again without reading the object, or long
// after the newer one had arrived.
func (r *race) isFutile() bool {
	for _, same := range series.Split(r.lost, func(a, b *model.Call) bool { return a.BaseVersion != b.BaseVersion }) {
		if len(series.Where(same[1:], func(c *model.Call) bool { return c.Notes.Rival.Before > cacheLag })) >= again {
			return true
		}
		for _, inner := range series.Split(same, func(a, b *model.Call) bool { return a.Reconcile != b.Reconcile }) {
			if retries := len(inner) - 1; retries >= again && inner[0].Reconcile != nil && inner[0].Reconcile.Looks(inner[0].Object) < retries {
				return true
			}
		}
	}
	return false
}

// followedSlowWork reports whether a reconcile spent much time of its own before its first write to
// an object.
func followedSlowWork(call *model.Call) bool {
	if call.Reconcile == nil {
		return false
	}
	own := call.Start.Sub(call.Reconcile.Start)
	for _, other := range call.Reconcile.Calls[:slices.Index(call.Reconcile.Calls, call)] {
		if own -= other.Duration(); other.LostVersion() {
			return false
		}
	}
	return own >= slowWork
}

// repeatedWork names a side effect that came before a lost write and again before the next attempt.
func (r *race) repeatedWork(facts *rule.Facts) (what string, repeats int) {
	for i, lost := range r.lost {
		next := r.landed
		if i+1 < len(r.lost) {
			next = r.lost[i+1]
		}
		// After a stale read it would have run again with or without the conflict.
		if next == nil || lost.Reconcile == nil || next.Reconcile == nil || next.Reconcile.MissedOwnWrite(next.Object) ||
			next == r.landed && raceEnded(facts.Between(&lost.Span, &next.Reconcile.Span), lost) != rule.No && next.Reconcile != lost.Reconcile {
			continue
		}
		if action := repeatedAction(lost, next); action != nil {
			what, repeats = fmt.Sprintf("action %q", action.Name), repeats+1
		} else if create := repeatedCreate(lost, next); create != nil {
			what, repeats = "the Create of a "+create.Object.Kind, repeats+1
		}
	}
	return what, repeats
}

// repeatedAction finds an action that a lost write was to record, and that ran again before the
// next attempt. The request's own object records actions on objects that get no write of their own.
func repeatedAction(lost, next *model.Call) *model.Action {
	r := lost.Reconcile
	for _, action := range r.Steps.Actions {
		recordedHere := action.Object.SameName(lost.Object) || r.IsAbout(lost.Object) &&
			!slices.ContainsFunc(r.Calls, func(c *model.Call) bool { return c.IsWrite() && c.Object.SameName(action.Object) })
		if action.Result != model.Done || action.Start > lost.Start || !recordedHere {
			continue
		}
		for _, redone := range next.Reconcile.Steps.Actions {
			if redone.Name == action.Name && redone.Object.SameName(action.Object) && redone.Start > lost.End && redone.Start < next.Start {
				return redone
			}
		}
	}
	return nil
}

// repeatedCreate finds an object that was made again, without a look at those that exist, because
// the write that was to record the first on the request's object was lost.
func repeatedCreate(lost, next *model.Call) *model.Call {
	if !lost.Reconcile.IsAbout(lost.Object) || slices.ContainsFunc(next.Reconcile.Calls, (*model.Call).Harmless) {
		return nil
	}
	for _, redone := range series.First(next.Reconcile.Calls, nearby) {
		if redone.Verb == model.Create && redone.Landed() && redone.Start > lost.End && redone.Start < next.Start && next.Reconcile.Looks(redone.Object) == 0 &&
			slices.ContainsFunc(lost.Reconcile.Calls, func(c *model.Call) bool { return c.Landed() && c.Start < lost.Start && codeOf(c) == codeOf(redone) }) {
			return redone
		}
	}
	return nil
}
