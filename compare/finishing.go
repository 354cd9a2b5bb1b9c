package compare

import (
	"slices"
	"time"

	"github.com/aclements/go-moremath/stats"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/model"
)

func isStuck(r *model.Rollout) bool {
	return r.Standing != nil && (r.Standing.Failed || r.Standing.Failing >= rule.Lasting)
}

// stopsFinishing reports whether more rollouts are unfinished after than chance explains, by Fisher's
// exact test, or whether some are stuck where none was. A short observation of a rollout that never
// finishes says nothing of its length, and everything of this.
func (r *Row) stopsFinishing() bool {
	before, after := r.Before.Time, r.After.Time
	unfinished := stats.HypergeometicDist{N: before.N + after.N, K: before.Unfinished + after.Unfinished, Draws: after.N}
	p := min(1, 2*(1-unfinished.CDF(float64(after.Unfinished-1))))
	if p > alpha && (r.After.Stuck == 0 || r.Before.Stuck > 0 || before.Unfinished == before.N) {
		return false
	}
	r.P, r.Verdict, r.StopsFinishing = p, Worse, true
	return true
}

// neverReady finds the kinds whose rollouts can be timed only to the operator's last work: in each
// recording nothing made their children ready, or some recording does not follow readiness.
func neverReady(kindOf func(*model.Rollout) string, recs ...*model.Recording) map[string]bool {
	sides, attended, unattended, kinds := map[string]int{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	blind := slices.ContainsFunc(recs, isFormat1) && slices.ContainsFunc(recs, func(rec *model.Recording) bool { return !isFormat1(rec) })
	for _, rec := range recs {
		waiting := map[string]bool{}
		for _, r := range rec.Rollouts {
			if r.Ending == model.Idle {
				continue
			}
			kind := kindOf(r)
			kinds[kind] = blind
			attended[kind] = attended[kind] || !r.Ending.Unfinished() && len(r.Waits) > 0
			if onlyWaits(r) && len(r.Standing.Chain) > 0 {
				waiting[kind] = true
				unattended[kind] = unattended[kind] || slices.ContainsFunc(r.Standing.Chain, func(l model.Link) bool { return l.Condition == model.Unattended })
			}
		}
		for kind := range waiting {
			sides[kind]++
		}
	}
	for kind, n := range sides {
		kinds[kind] = blind || n == len(recs) && (unattended[kind] || !attended[kind])
	}
	return kinds
}

func isFormat1(rec *model.Recording) bool {
	return slices.ContainsFunc(rec.Processes, func(p *model.Process) bool { return p.Format == 1 })
}

// onlyWaits reports whether a rollout ended with the operator's work done, and nothing failing.
func onlyWaits(r *model.Rollout) bool {
	return r.Standing != nil && r.Standing.Failing == 0 && !r.Standing.Failed && (r.Left == model.LeftChild || r.Left == model.LeftNotReady || r.Left == model.LeftDeleting)
}

// timeOf gives how long a rollout took, or its operator's own work did.
func timeOf(r *model.Rollout, ownWork bool) (_ time.Duration, unfinished bool) {
	if ownWork && r.Process.Format != 1 && (!r.Ending.Unfinished() || onlyWaits(r)) {
		return r.Worked, false
	}
	return r.Duration(), r.Ending.Unfinished()
}
