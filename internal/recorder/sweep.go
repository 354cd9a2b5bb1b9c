package recorder

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	sweepEvery = 100 * time.Millisecond
	// What walks every key or every remembered version runs less often.
	tidyEvery = time.Second
	// keepVersions is how long a replaced version stays in memory.
	keepVersions = 5 * time.Second
)

// sweeper does what no call prompts: it ends quiet convergences, reports stalls and finishes the
// spans that wait for an event. It is a timer that stops when nothing is open.
type sweeper struct {
	armed atomic.Bool

	mu              sync.Mutex
	closed          bool
	tidied, weighed time.Time
	// busy is the last time that anything was open; memory is tidied for a while after.
	busy time.Time
}

// Wake makes sure that a sweep is coming.
func (r *Recorder) Wake() {
	if r != nil && !r.sweeper.armed.Load() && r.sweeper.armed.CompareAndSwap(false, true) {
		time.AfterFunc(sweepEvery, func() { r.sweep(true) })
	}
}

func (r *Recorder) sweep(woken bool) {
	defer r.Guard()
	s := &r.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	// Disarm first: what opens during the sweep then arms the next one itself.
	s.armed.Store(false)
	now := time.Now()
	tidy := now.Sub(s.tidied) >= min(tidyEvery, r.StallAfter/2)
	if tidy {
		s.tidied = now
		r.History.Expire(now.Add(-keepVersions))
		r.ledger.forgetSeen(r.History, now)
	}
	if now.Sub(s.weighed) >= keepVersions {
		s.weighed = now
		r.memory.reweigh()
	}
	open := r.backlog.retry(false)
	for _, controller := range r.allControllers() {
		open = controller.sweep(now, tidy) || open
	}
	if open || woken {
		s.busy = now
	}
	if now.Sub(s.busy) < keepVersions+2*tidyEvery && s.armed.CompareAndSwap(false, true) {
		time.AfterFunc(sweepEvery, func() { r.sweep(false) })
	}
}

// Close ends every open span. Call it once the controllers have stopped.
func (r *Recorder) Close() {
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
	now := time.Now()
	r.emit(context.Background(), &schema.Stopped{Reconciles: r.seq.Load()}, now, now, "")
}

func (r *Recorder) allControllers() []*Controller {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.controllers)
}

// These bound the spans that wait; past them a span is finished with what is known.
const (
	maxBacklog   = 1024
	backlogBytes = 8 << 20
)

// backlog holds the spans that wait for something to arrive.
type backlog struct {
	mu      sync.Mutex
	waiting []unfinished
	bytes   int
}

type unfinished struct {
	// finish reports whether it ended the span, which it must when told that time is up.
	finish   func(timeUp bool) bool
	deadline time.Time
	bytes    int
}

// later finishes a span now if it can, otherwise within patience.
func (r *Recorder) later(patience time.Duration, bytes func() int, finish func(timeUp bool) bool) {
	if finish(false) {
		return
	}
	if !r.backlog.add(unfinished{finish, time.Now().Add(patience), bytes()}) {
		finish(true)
	}
	r.Wake()
}

func (b *backlog) add(u unfinished) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) >= maxBacklog || b.bytes+u.bytes > backlogBytes {
		return false
	}
	b.waiting, b.bytes = append(b.waiting, u), b.bytes+u.bytes
	return true
}

// retry reports whether any span still waits.
func (b *backlog) retry(timeUp bool) bool {
	b.mu.Lock()
	waiting := b.waiting
	b.waiting = nil
	b.mu.Unlock()

	now := time.Now()
	waiting = slices.DeleteFunc(waiting, func(u unfinished) bool { return u.finish(timeUp || now.After(u.deadline)) })

	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.bytes = append(waiting, b.waiting...), 0
	for _, u := range b.waiting {
		b.bytes += u.bytes
	}
	return len(b.waiting) > 0
}
