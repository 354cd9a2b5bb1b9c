package rollout

import (
	"cmp"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// Past these caps a linked trace carries on, so that a sampler need not wait for ever and a browser
// can open the trace. Time spent waiting to be ready has no cap: one change is one trace.
const (
	maxTraceAge   = 5 * time.Minute
	maxTraceSpans = 5000
)

func (r *Rollout) outgrown(now time.Time, left model.Left) bool {
	waits := left != "" && r.work.left(now, r.config.External) == "" && left != model.LeftQueued || isWait(r.watch.chain) && !failing(r.watch.chain)
	return r.spans >= maxTraceSpans || now.Sub(r.start) >= maxTraceAge && !waits
}

// carryOn ends a trace that has reached a cap, and goes on in a linked one.
func (r *Rollout) carryOn(left model.Left, now time.Time, queue Queue) {
	r.endWait(now)
	capped := *r
	capped.record.Continued = true
	r.record.Counts, r.start, r.spans, r.trace = model.Counts{}, now, 0, r.config.Open(now, r.trace)
	capped.end(left, now, queue)
}

// end ends the trace: at now if it is unfinished, else when it came to rest.
func (r *Rollout) end(left model.Left, now time.Time, queue Queue) {
	record, end := &r.record, r.quietSince
	switch {
	case left != "":
		r.survey(now)
		r.endWait(now)
		record.Left, record.Standing, record.Queued, end = left, r.standing(now, queue), !queue.ReadyAt.IsZero(), now
		if record.Standing.Failed && !record.Continued {
			record.Ending = cmp.Or(record.Ending, model.GaveUp)
		}
		record.Ending = cmp.Or(record.Ending, model.Unsettled)
	case !r.busy:
		record.Ending = model.Idle
	case r.family.own.Gone:
		record.Ending = model.Deleted
	default:
		record.Ending = model.Converged
	}
	if record.Ending != model.Idle {
		record.Generation, record.Worked = r.family.own.Generation, max(0, r.lastWork.Sub(r.began))
	}
	if end.Before(r.start) {
		end = r.start
	}
	r.trace.End(record, r.began, end)
}
