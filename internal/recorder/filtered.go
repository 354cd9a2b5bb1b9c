package recorder

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Most events in a busy cluster are filtered, so they are folded by object and only a few become
// spans: the cost must not grow with the cluster's churn.
const (
	maxFilteredObjects = 64
	filteredPerSweep   = 1
	// foldFiltered also gives our own write's response the time to explain its event.
	foldFiltered = time.Second
)

// filteredEvents holds the events that queued nothing.
type filteredEvents struct {
	mu     sync.Mutex
	latest map[types.UID]*filteredEvent
}

type filteredEvent struct {
	*Event
	first, last time.Time
	count       int64
}

func (f *filteredEvents) add(e *Event) {
	uid := e.New.GetUID()
	f.mu.Lock()
	defer f.mu.Unlock()
	folded := f.latest[uid]
	if folded == nil {
		if len(f.latest) >= maxFilteredObjects {
			return
		}
		if f.latest == nil {
			f.latest = map[types.UID]*filteredEvent{}
		}
		folded = &filteredEvent{first: time.Now()}
		f.latest[uid] = folded
	}
	folded.Event, folded.last = e, time.Now()
	folded.count++
}

// next removes an event that began to fold before cutoff, and says whether any remain.
func (f *filteredEvents) next(cutoff time.Time) (_ *filteredEvent, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for uid, folded := range f.latest {
		if !folded.first.After(cutoff) {
			delete(f.latest, uid)
			return folded, len(f.latest) > 0
		}
	}
	return nil, len(f.latest) > 0
}

func (c *Controller) reportFiltered(now time.Time, all bool) (more bool) {
	cutoff, budget := now.Add(-foldFiltered), filteredPerSweep
	if all {
		cutoff, budget = now, maxFilteredObjects
	}
	for budget > 0 {
		var e *filteredEvent
		if e, more = c.filtered.next(cutoff); e == nil {
			break
		}
		record := schema.Filtered{
			Controller: c.name, Object: identify(e.Watch.kind, e.New),
			Why: e.Why, Version: e.New.GetResourceVersion(), Count: e.count,
		}
		if c.rec.ledger.author(ownVersion{record.Object.UID, record.Version}, e.Why == schema.Removed) != nil || c.queuedBy(record) {
			continue
		}
		if e.Old != nil {
			record.Changes, _ = c.rec.theirChanges(record.Object.Kind, history.Version{Object: e.Old}, history.Version{Object: e.New})
		}
		c.rec.emit(context.Background(), &record, e.last, e.last, "")
		budget--
	}
	return more
}

// queuedBy reports whether another of the controller's handlers for the kind acted on the event.
func (c *Controller) queuedBy(event schema.Filtered) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	version, _ := c.acted.Peek(event.Object.UID)
	return !history.Older(version, event.Version)
}

// theirChanges diffs two versions and says who made each change, and most of them.
func (r *Recorder) theirChanges(kind string, from, to history.Version) ([]schema.Change, writer) {
	changes := r.Differ.Objects(kind, from.Object, to.Object)
	if from.Transformed != to.Transformed { // What a transform hides would seem to have come or gone.
		changes = slices.DeleteFunc(changes, func(c schema.Change) bool {
			return c.Op == schema.Add && from.Transformed || c.Op == schema.Remove && to.Transformed
		})
	}
	top := diff.Attribute(changes, from.ManagedFields(), to.ManagedFields())
	return changes, writer{top.Manager, top.Subresource}
}

// writer is a field manager and the subresource that it wrote through.
type writer struct{ manager, subresource string }
