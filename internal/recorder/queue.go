package recorder

import (
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// maxTriggers bounds the objects whose events one reconcile names.
const maxTriggers = 8

// wakeUp is why, and since when, a key is ready.
type wakeUp struct {
	readyAt time.Time
	// finishedBefore is the controller's count of reconciles at readyAt.
	finishedBefore int64
	triggers       []trigger
	overflowed     bool
	// edit is the version at which the key's own object was last created or given a new generation.
	edit ownVersion
}

type trigger struct {
	schema.Trigger
	// deletion is true where the event removed the object or marked it for removal.
	deletion bool
}

func (w *wakeUp) isReady() bool { return !w.readyAt.IsZero() }

// delay is a retry or a timer that is running.
type delay struct {
	why        schema.Why
	since, due time.Time
}

// Watch is one kind that a controller watches.
type Watch struct {
	controller *Controller
	kind       kschema.GroupKind
	// direct is true where an event queues the object itself.
	direct bool
	// handlers counts the handlers of the kind.
	handlers int
	// handled is the newest version that a handler has finished with.
	handled atomic.Pointer[string]
}

// Watch notes that the controller watches a kind.
func (c *Controller) Watch(kind kschema.GroupKind, direct bool) *Watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	watch := c.watches[kind]
	if watch == nil {
		watch = &Watch{controller: c, kind: kind}
		c.watches[kind] = watch
	}
	watch.handlers++
	watch.direct = watch.direct || direct
	if direct && c.kind.Empty() {
		c.kind = kind
	}
	return watch
}

// Event is one informer event on its way through one handler.
type Event struct {
	Watch *Watch
	Why   schema.Why
	// Old is nil but for an update.
	Old, New client.Object
	enqueued atomic.Bool
}

// Handled is called when the handler has returned.
func (e *Event) Handled() {
	c := e.Watch.controller
	defer c.rec.Guard()
	version := e.New.GetResourceVersion()
	if newest := e.Watch.handled.Load(); newest == nil || history.Older(*newest, version) {
		e.Watch.handled.Store(&version)
	}
	if !e.enqueued.Load() && e.Why != schema.Initial && e.Why != schema.Resync {
		c.filtered.add(e)
	}
	c.rec.Wake()
}

// UseQueue says that the controller's queue will report through Enqueued and Backoff.
func (c *Controller) UseQueue(keepsTimers bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued, c.keepsTimers = true, keepsTimers
}

// Enqueued is called just before key is added to the queue. event is nil where no informer caused it.
func (c *Controller) Enqueued(key Key, event *Event, after time.Duration, rateLimited bool) {
	defer c.rec.Guard()
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state(key)
	if event != nil {
		event.enqueued.Store(true)
		state.addEvent(event)
		if event.Watch.handlers > 1 {
			c.acted.Add(string(event.New.GetUID()), event.New.GetResourceVersion())
		}
	}
	switch {
	case rateLimited:
		state.delay = delay{why: schema.Retry, since: now, due: now}
	case after > 0:
		if due := now.Add(after); state.delay.why == "" || due.Before(state.delay.due) {
			state.delay = delay{why: schema.Timer, since: now, due: due}
		}
	default:
		if event == nil {
			state.add(trigger{Trigger: schema.Trigger{Why: schema.Other}})
		}
		if !state.isReady() {
			state.readyAt, state.finishedBefore = now, c.finished
			c.ready++
		}
	}
	c.rec.Wake()
}

// Backoff is called with the rate limiter's answer for key.
func (c *Controller) Backoff(key Key, wait time.Duration) {
	defer c.rec.Guard()
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.keys[key]; state != nil && state.delay.why == schema.Retry {
		state.delay.due = state.delay.since.Add(wait)
		state.endRetrying(wait)
	}
}

func (s *keyState) endRetrying(wait time.Duration) {
	if pass := s.retrying; pass != nil {
		s.retrying = nil
		pass.record.Next = wait
		pass.endSpan()
	}
}

func (s *keyState) addEvent(e *Event) {
	object := identify(e.Watch.kind, e.New)
	marked := e.Old != nil && e.Old.GetDeletionTimestamp() == nil && e.New.GetDeletionTimestamp() != nil
	version := e.New.GetResourceVersion()
	s.add(trigger{schema.Trigger{Why: e.Why, Object: object, Version: version}, marked || e.Why == schema.Removed})

	if e.Watch.kind != e.Watch.controller.kind || object.Name != s.key.Name {
		return
	}
	newSpec := e.Why == schema.Updated && (e.New.GetGeneration() == 0 || e.New.GetGeneration() != e.Old.GetGeneration())
	if newSpec || e.Why == schema.Created {
		s.edit = ownVersion{object.UID, version}
	}
}

func (w *wakeUp) add(added trigger) {
	for i, old := range w.triggers {
		if old.Object != added.Object {
			continue
		}
		switch {
		case added.Why == schema.Resync: // It brings no news, so it must not hide what did.
			w.triggers[i].Count++
		case added.Version != old.Version || added.Version == "":
			added.Count = old.Count + 1
			w.triggers[i] = added
		}
		return
	}
	if len(w.triggers) == maxTriggers {
		w.overflowed = true
		return
	}
	w.triggers = append(w.triggers, added)
}

func (w *wakeUp) names(uid string) bool {
	for _, t := range w.triggers {
		if t.Object.UID == uid && t.Why != schema.Resync {
			return true
		}
	}
	return false
}

// dequeue hands what woke a key to the reconcile that starts now, and returns when it became ready.
func (c *Controller) dequeue(state *keyState, pass *Pass) (readyAt time.Time) {
	pass.wakeUp, state.wakeUp = state.wakeUp, wakeUp{}
	readyAt = pass.start
	if pass.wakeUp.isReady() {
		c.ready--
		readyAt = pass.wakeUp.readyAt
	}
	if d := state.delay; d.why != "" {
		due := !d.due.After(pass.start) || !pass.wakeUp.isReady() && !c.keepsTimers
		if due {
			pass.wakeUp.triggers = append(pass.wakeUp.triggers, trigger{Trigger: schema.Trigger{Why: d.why}})
			readyAt = earliest(readyAt, d.due)
		}
		if d.why == schema.Retry && !d.since.Before(state.lastEnd) {
			pass.record.Waited = max(0, readyAt.Sub(d.since))
		}
		if due || !c.keepsTimers {
			state.delay = delay{}
		}
	}
	// A key that became ready while it ran was not waiting for a worker.
	if readyAt.Before(state.lastEnd) {
		readyAt = state.lastEnd
	}
	pass.record.QueueWait = pass.start.Sub(readyAt)
	return readyAt
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// linkTriggers names the writes of ours that woke the reconcile. It runs at the reconcile's end,
// because a write's event usually arrives before its response.
func (p *Pass) linkTriggers() {
	for _, t := range p.wakeUp.triggers {
		if t.Object.UID != "" && t.Why != schema.Resync {
			if write := p.rec.ledger.author(ownVersion{t.Object.UID, t.Version}, t.deletion); write != nil {
				t.Cause = write.cause()
				p.span.AddLink(trace.Link{SpanContext: write.span})
			}
		}
		p.record.Triggers = append(p.record.Triggers, t.Trigger)
	}
}
