// Package queuestate follows a controller's work queue: why each key is in it and since when, which
// events queued nothing, and which keys are overdue. It reads no clock.
package queuestate

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

// Key is a controller's request.
type Key struct {
	types.NamespacedName
	// Custom is the request itself where it is of the operator's own type, to keep apart those that
	// have one name.
	Custom any
}

// Queue is one controller's.
type Queue struct {
	mu sync.Mutex
	// kind is what the requests name, once a watch or a read has shown it.
	kind    kschema.GroupKind
	watches map[kschema.GroupKind]*Watch
	// reports is true where the real queue reports to this one, and keepsTimers where it lets a delayed
	// add fire although the key has run since.
	reports, keepsTimers bool

	// keys holds those that are ready, delayed or running.
	keys     map[Key]*keyState
	ready    int
	finished int64
	// acted is, by UID, the latest version that queued a key, for kinds with several handlers.
	acted *simplelru.LRU[string, string]

	filtered filteredEvents
}

type keyState struct {
	wake    Wake
	delay   delay
	running bool
	lastEnd time.Time
}

// delay is a retry or a timer that is running.
type delay struct {
	why        model.Why
	since, due time.Time
}

// actedObjects bounds Queue.acted.
const actedObjects = 1024

// New returns an empty Queue.
func New() *Queue {
	acted, _ := simplelru.NewLRU[string, string](actedObjects, nil) // It fails only for a size below one.
	return &Queue{watches: map[kschema.GroupKind]*Watch{}, keys: map[Key]*keyState{}, acted: acted}
}

// Attach says that the real queue will report through Add and Backoff.
func (q *Queue) Attach(keepsTimers bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reports, q.keepsTimers = true, keepsTimers
}

// Attached reports whether it does.
func (q *Queue) Attached() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.reports
}

// Object describes what a key names.
func (q *Queue) Object(key Key) model.Object {
	q.mu.Lock()
	defer q.mu.Unlock()
	return object.Named(q.kind, key.NamespacedName)
}

// Kind is what the controller's requests name, where that is known.
func (q *Queue) Kind() kschema.GroupKind {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.kind
}

// LearnKind notes the kind that a reconcile read under its key.
func (q *Queue) LearnKind(kind kschema.GroupKind) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.kind = kind
}

// MayName reports whether the controller's requests can name objects of a kind.
func (q *Queue) MayName(kind kschema.GroupKind) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	watch := q.watches[kind]
	return q.kind.Empty() || q.kind == kind || watch != nil && watch.direct
}

// SeesWatches reports whether the controller's watches are visible.
func (q *Queue) SeesWatches() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.watches) > 0
}

// Watches reports whether a kind's events reach the controller.
func (q *Queue) Watches(kind kschema.GroupKind) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.watches[kind] != nil
}

func (q *Queue) state(key Key) *keyState {
	state := q.keys[key]
	if state == nil {
		state = &keyState{}
		q.keys[key] = state
	}
	return state
}

// Add is called just before key is added to the real queue. event is nil where no informer caused it.
func (q *Queue) Add(key Key, event *Event, after time.Duration, rateLimited bool, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := q.state(key)
	if event != nil {
		event.enqueued.Store(true)
		state.wake.addEvent(event, event.Watch.kind == q.kind && event.New.GetName() == key.Name)
		if event.Watch.handlers > 1 {
			q.acted.Add(string(event.New.GetUID()), event.New.GetResourceVersion())
		}
	}
	switch {
	case rateLimited:
		state.delay = delay{why: model.Retry, since: now, due: now}
	case after > 0:
		if due := now.Add(after); state.delay.why == "" || due.Before(state.delay.due) {
			state.delay = delay{why: model.Timer, since: now, due: due}
		}
	default:
		if event == nil {
			state.wake.add(Trigger{Why: model.Other})
		}
		if state.wake.ReadyAt.IsZero() {
			state.wake.ReadyAt, state.wake.finishedBefore = now, q.finished
			q.ready++
		}
	}
}

// Backoff is called with the rate limiter's answer for key.
func (q *Queue) Backoff(key Key, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if state := q.keys[key]; state != nil && state.delay.why == model.Retry {
		state.delay.due = state.delay.since.Add(wait)
	}
}

// Take hands what woke a key to the reconcile that starts now.
func (q *Queue) Take(key Key, now time.Time) Wake {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := q.state(key)
	wake, wasReady := state.wake, !state.wake.ReadyAt.IsZero()
	if state.wake, state.running = (Wake{}), true; wasReady {
		q.ready--
	} else {
		wake.ReadyAt = now
	}
	if d := state.delay; d.why != "" {
		due := !d.due.After(now) || !wasReady && !q.keepsTimers
		if due {
			wake.Triggers = append(wake.Triggers, Trigger{Why: d.why})
			if d.due.Before(wake.ReadyAt) {
				wake.ReadyAt = d.due
			}
		}
		if d.why == model.Retry && !d.since.Before(state.lastEnd) {
			wake.Backoff = max(0, wake.ReadyAt.Sub(d.since))
		}
		if due || !q.keepsTimers {
			state.delay = delay{}
		}
	}
	// A key that became ready while it ran was not waiting for a worker.
	if wake.ReadyAt.Before(state.lastEnd) {
		wake.ReadyAt = state.lastEnd
	}
	return wake
}

// Done is called when the key's reconcile has returned.
func (q *Queue) Done(key Key, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := q.state(key)
	state.running, state.lastEnd = false, now
	if q.finished++; state.wake.ReadyAt.IsZero() && state.delay.why == "" {
		delete(q.keys, key)
	}
}

// Outlook says what is going on with a key.
func (q *Queue) Outlook(key Key) rollout.Queue {
	q.mu.Lock()
	defer q.mu.Unlock()
	if state := q.keys[key]; state != nil {
		return rollout.Queue{Running: state.running, ReadyAt: state.wake.ReadyAt, Delay: model.Next(state.delay.why), Due: state.delay.due}
	}
	return rollout.Queue{}
}

// Ready counts the keys that wait for a worker.
func (q *Queue) Ready() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ready
}
