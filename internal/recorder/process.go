package recorder

import (
	"context"
	"sync"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// Started records that a manager has started, or has been elected. lease is empty without an election.
func (r *Recorder) Started(lease string, elected bool) {
	if r == nil {
		return
	}
	defer r.Guard()
	record := &model.Started{Lease: lease, Elected: elected}
	for _, controller := range r.allControllers() {
		record.Controllers = append(record.Controllers, controller.name)
	}
	now := time.Now()
	r.emit(context.Background(), record, now, now, "")
}

// WritesAs adds a field manager to those that are known as this process's.
func (r *Recorder) WritesAs(manager string) { r.judge.Log.AddManager(manager) }

// watchFailures holds each kind's failures in a row.
type watchFailures struct {
	mu      sync.Mutex
	streaks map[kschema.GroupKind]*streak
}

type streak struct {
	record      model.WatchFailure
	first, last time.Time
}

// goesOn reports whether a failure now is the informer's next attempt. Its backoff doubles, with as much again for jitter.
func (s *streak) goesOn(now time.Time) bool {
	const firstRetry, longestRetry = 4 * time.Second, 70 * time.Second
	return now.Sub(s.last) < min(longestRetry, firstRetry+3*s.last.Sub(s.first)) || !s.record.Synced
}

// WatchFailed records that an informer could not list or watch. synced is true where it has listed before.
func (r *Recorder) WatchFailed(kind kschema.GroupKind, failure model.Failure, synced, declared bool) {
	if r == nil {
		return
	}
	defer r.Guard()
	w, now := &r.watchFailures, time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.streaks[kind]
	if s == nil || s.record.Synced != synced || s.record.Failure.Reason != failure.Reason || !s.goesOn(now) {
		s = &streak{first: now}
		w.streaks[kind] = s
	}
	s.last, s.record = now, model.WatchFailure{
		Object: &model.Object{Group: kind.Group, Kind: kind.Kind}, Failure: failure, Count: s.record.Count + 1, Synced: synced, Declared: declared,
	}
	for _, controller := range r.allControllers() {
		if controller.Queue.Watches(kind) {
			s.record.Controllers = append(s.record.Controllers, controller.name)
		}
	}
	r.emit(context.Background(), &s.record, s.first, now, "cannot watch")
}

// unsynced gives the informers that have yet to list, as of now.
func (r *Recorder) unsynced(yield func(model.WatchFailure, time.Time) bool) {
	w := &r.watchFailures
	w.mu.Lock()
	defer w.mu.Unlock()
	for kind, s := range w.streaks {
		if !s.record.Synced && !r.History.Synced(kind) && !yield(s.record, s.first) {
			return
		}
	}
}

// Close ends every open span. Call it once the controllers have stopped, with the error that stopped them.
func (r *Recorder) Close(cause error) {
	if r == nil {
		return
	}
	defer r.Guard()
	r.sweeper.mu.Lock()
	defer r.sweeper.mu.Unlock()
	r.sweeper.closed = true
	r.backlog.retry(true)
	for _, controller := range r.allControllers() {
		controller.close(time.Now())
	}
	for record, since := range r.unsynced {
		record.Stopped = true
		r.emit(context.Background(), &record, since, time.Now(), "cannot watch")
	}
	next, now := r.number()
	r.emit(context.Background(), &model.Stopped{
		Reconciles: next - 1, Calls: r.calls.Load(), Latest: r.memory.Latest(latestKeys), Error: redact.Filter{Whole: r.WholeMessages}.Message(cause, nil),
	}, now, now, "")
}

// latestKeys keeps Stopped.Latest within the 2,048 bytes that some backends allow an attribute.
const latestKeys = 200
