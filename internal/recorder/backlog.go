package recorder

import (
	"slices"
	"sync"
	"time"
)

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
