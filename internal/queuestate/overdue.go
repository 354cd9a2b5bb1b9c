package queuestate

import (
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/model"
)

// Overdue describes the keys that have waited too long for a worker.
type Overdue struct {
	// Initial of Count are there only for an informer's first list, or a resync.
	Count, Initial int
	// Oldest has waited since Since, while Finished reconciles ended.
	Oldest   Key
	Since    time.Time
	Finished int64
}

// Overdue finds the keys that have waited for at least after.
func (q *Queue) Overdue(now time.Time, after time.Duration) (overdue Overdue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key, state := range q.keys {
		since := state.waitingSince()
		if state.running || since.IsZero() || now.Sub(since) < after {
			continue
		}
		if len(state.wake.Triggers) > 0 && !slices.ContainsFunc(state.wake.Triggers, func(t Trigger) bool { return t.Why != model.Initial && t.Why != model.Resync }) {
			overdue.Initial++
		}
		if overdue.Count++; overdue.Count == 1 || since.Before(overdue.Since) {
			overdue.Oldest, overdue.Since, overdue.Finished = key, since, q.finished-state.wake.finishedBefore
		}
	}
	return overdue
}

// waitingSince is when a worker could first have taken the key, zero if nothing asks for that.
func (s *keyState) waitingSince() time.Time {
	since := s.wake.ReadyAt
	if since.IsZero() {
		since = s.delay.due
	}
	if !since.IsZero() && since.Before(s.lastEnd) {
		return s.lastEnd
	}
	return since
}

// Alarm spaces the reports of one long wait: at first, and then each time that its age has doubled.
// The zero value is yet to ring.
type Alarm struct{ next time.Duration }

// Rings reports whether a wait of this age is to be reported.
func (a *Alarm) Rings(age, first time.Duration) bool {
	if age < max(first, a.next) {
		return false
	}
	a.next = 2 * age
	return true
}
