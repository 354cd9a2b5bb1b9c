package queuestate

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
)

// maxFilteredObjects keeps the cost from growing with the cluster's churn, most of which is filtered.
const maxFilteredObjects = 64

// Filtered is the latest of one object's events that queued nothing.
type Filtered struct {
	*Event
	At    time.Time
	Count int64

	first time.Time
}

type filteredEvents struct {
	mu     sync.Mutex
	latest map[types.UID]*Filtered
}

func (f *filteredEvents) add(e *Event, now time.Time) {
	uid := e.New.GetUID()
	f.mu.Lock()
	defer f.mu.Unlock()
	folded := f.latest[uid]
	if folded == nil {
		if len(f.latest) >= maxFilteredObjects {
			return
		}
		if f.latest == nil {
			f.latest = map[types.UID]*Filtered{}
		}
		folded = &Filtered{first: now}
		f.latest[uid] = folded
	}
	folded.Event, folded.At = e, now
	folded.Count++
}

func (f *filteredEvents) take(cutoff time.Time) (_ *Filtered, more bool) {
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

// TakeFiltered removes an event that began to fold by cutoff, if there is one, and says whether any
// remain. It passes over those on which another of the controller's handlers acted.
func (q *Queue) TakeFiltered(cutoff time.Time) (event *Filtered, more bool) {
	for {
		if event, more = q.filtered.take(cutoff); event == nil || !q.actedOn(event.New) {
			return event, more
		}
	}
}

func (q *Queue) actedOn(obj client.Object) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	version, _ := q.acted.Peek(string(obj.GetUID()))
	return !history.Older(version, obj.GetResourceVersion())
}
