package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// A rollout is looked at again after this share of its age, which bounds the error of its time.
	lookShare = 50
	maxLook   = 2 * time.Second
	// Reports come at least and at most this far apart. Between, they come when something changes, or the age has doubled.
	minReport = time.Second
	maxReport = time.Minute
	// patience is the reader's default.
	patience = 10 * time.Minute
)

// milestones are the lengths of a failure or a standstill at which a reader draws a conclusion, and so
// needs a report.
var milestones = []time.Duration{2 * time.Second, 10 * time.Second, patience}

// watch is what has been seen of an unfinished rollout.
type watch struct {
	chain                 []model.Link
	reason                string
	failingSince, movedAt time.Time
	looked, reported      time.Time
	reportedAs            gist
	changed               bool
	// waitSince is the start of the wait on chain[0].
	waitSince time.Time
}

// gist is what makes a report worth sending again, beside the chain.
type gist struct {
	left           model.Left
	idle           bool
	failing, still int
}

func sameLink(a, b model.Link) bool {
	return *a.Object == *b.Object && a.Condition == b.Condition && a.Reason == b.Reason
}

// survey works out the chain, and ends the wait span whose object is no longer at its head.
func (r *Rollout) survey(now time.Time) {
	w, chain := &r.watch, r.family.chain(now, &r.work)
	if len(w.chain) > 0 && (len(chain) == 0 || !chain[0].Object.SameName(w.chain[0].Object) || isWait(chain) != isWait(w.chain)) {
		r.endWait(now)
	}
	if reason := r.family.own.Reason; reason != w.reason || !slices.EqualFunc(chain, w.chain, sameLink) {
		if w.changed = true; !w.looked.IsZero() {
			w.movedAt = now
		}
		w.reason = reason
	}
	if w.chain, w.looked = chain, now; !isWait(chain) {
		w.waitSince = now
	}
	if !failing(chain) && (!r.family.ownCounts() || !r.family.own.Condition.IsFailure()) {
		w.failingSince = time.Time{}
	} else if w.failingSince.IsZero() {
		w.failingSince = now
	}
}

func isWait(chain []model.Link) bool {
	return len(chain) > 0 && chain[0].Condition != model.Cleared && !chain[0].Refusal
}

func (r *Rollout) endWait(at time.Time) {
	w := &r.watch
	if isWait(w.chain) && at.After(w.waitSince) {
		r.trace.Wait(&model.Wait{Object: w.chain[0].Object, Reason: w.chain[0].Reason, Chain: w.chain}, w.waitSince, at)
		r.spans++
	}
	w.waitSince = at
}

// standing is as of the last survey.
func (r *Rollout) standing(now time.Time, queue Queue) *model.Standing {
	w, own := &r.watch, &r.family.own
	s := &model.Standing{Chain: w.chain, Still: now.Sub(w.movedAt), Seq: r.work.Seq, Finalizer: own.Finalizer, Failed: r.failed(queue)}
	if r.family.ownCounts() {
		s.Condition, s.Reason = own.Condition, own.Reason
	}
	if r.work.result == model.Terminal {
		s.Reason = "a terminal error: " + r.work.Error
	}
	if !w.failingSince.IsZero() {
		s.Failing = now.Sub(w.failingSince)
	}
	s.Next, s.Due = r.next(now, queue)
	if watches := r.config.Watches; watches != nil && len(w.chain) > 0 && !w.chain[0].Refusal {
		s.Wakes = model.Unwatched
		for _, link := range slices.Backward(w.chain) {
			if watches(kindOf(link.Object)) {
				s.Wakes, s.Watched = model.Enqueued, link.Object.Kind
			} else if link.Opaque && watches(podKind) {
				s.Wakes, s.Watched = model.Enqueued, podKind.Kind
			}
		}
		if s.Wakes == model.Enqueued && w.chain[0].Condition == model.Cleared && s.Next != model.NextQueued && s.Next != model.NextRunning {
			s.Wakes = model.Ignored
		}
	}
	return s
}

func (r *Rollout) next(now time.Time, queue Queue) (model.Next, time.Duration) {
	switch {
	case r.config.External:
		return "", 0
	case queue.Running, r.work.Interrupted:
		return model.NextRunning, 0
	case !queue.ReadyAt.IsZero():
		return model.NextQueued, 0
	case queue.Delay != "":
		return queue.Delay, max(0, queue.Due.Sub(now))
	case r.work.result == model.RequeueAfter: // The queue is not visible.
		return model.NextTimer, max(0, r.reconciled.Add(r.work.next).Sub(now))
	case r.work.result == model.Done, r.work.result == model.Terminal:
		return model.NextNothing, 0
	}
	return model.NextRetry, 0
}

// report sends one if there is news, or the last is old.
func (r *Rollout) report(left model.Left, now time.Time, queue Queue) {
	w := &r.watch
	since := now.Sub(cmp.Or(w.reported, r.began))
	if since < minReport || r.config.reports <= 0 {
		return
	}
	s := r.standing(now, queue)
	passed := func(d time.Duration) int {
		n, _ := slices.BinarySearch(milestones, d)
		return n
	}
	is := gist{left, s.Next == model.NextNothing, passed(s.Failing), passed(s.Still)}
	if !w.changed && is == w.reportedAs && since < min(maxReport, now.Sub(r.began)/2) {
		return
	}
	r.trace.Report(r.newReport(left, s, now), now)
	r.config.reports--
	r.spans++
	w.reported, w.reportedAs, w.changed = now, is, false
}

func (r *Rollout) newReport(left model.Left, s *model.Standing, now time.Time) *model.Report {
	return &model.Report{
		FirstTrace: r.FirstTrace(), Controller: r.record.Controller, Object: new(*r.record.Object), Generation: r.family.own.Generation,
		Age: now.Sub(r.began), Left: left, External: r.config.External, Standing: s,
	}
}
