package recorder

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Key is a controller's request.
type Key struct {
	types.NamespacedName
	// Custom is the request itself where it is of the operator's own type, to keep apart those that
	// print alike.
	Custom any
}

// Controller records one controller: its watches, its queue and its reconciles.
type Controller struct {
	rec  *Recorder
	name string

	mu sync.Mutex
	// kind is what the requests name, once a watch or a read has shown it.
	kind    kschema.GroupKind
	watches map[kschema.GroupKind]*Watch
	// queued is true where the queue reports to us, and keepsTimers where it lets a delayed add
	// fire although the key has run since.
	queued, keepsTimers bool

	// keys holds those that are queued, delayed, running or converging; open the last two.
	keys, open map[Key]*keyState
	ready      int
	finished   int64
	// starved is the wait at which a queued key is next reported.
	starved  time.Duration
	filtered filteredEvents
	// acted is, by UID, the latest version that queued a key, for kinds with several handlers.
	acted *simplelru.LRU[string, string]
}

// keyState is everything known of one key.
type keyState struct {
	key Key
	wakeUp
	delay   delay
	running *Pass
	// retrying is the last reconcile, whose span waits to learn its backoff.
	retrying *Pass
	lastEnd  time.Time
	current  *convergence
}

// actedObjects bounds Controller.acted.
const actedObjects = 1024

// Controller starts recording a controller.
func (r *Recorder) Controller(name string) *Controller {
	metrics.AddController(name)
	c := &Controller{
		rec:     r,
		name:    name,
		watches: map[kschema.GroupKind]*Watch{},
		keys:    map[Key]*keyState{},
		open:    map[Key]*keyState{},
		acted:   newLRU[string, string](actedObjects),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.controllers = append(r.controllers, c)
	return c
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	lru, _ := simplelru.NewLRU[K, V](size, nil) // It fails only for a size below one.
	return lru
}

func (c *Controller) state(key Key) *keyState {
	state := c.keys[key]
	if state == nil {
		state = &keyState{key: key}
		c.keys[key] = state
	}
	return state
}

// release forgets a key that has nothing going on.
func (c *Controller) release(state *keyState) {
	if state.current != nil || state.running != nil || state.retrying != nil {
		return
	}
	delete(c.open, state.key)
	if !state.isReady() && state.delay.why == "" {
		delete(c.keys, state.key)
	}
}

func (c *Controller) object(key Key) schema.Object {
	return schema.Object{Group: c.kind.Group, Kind: c.kind.Kind, Namespace: key.Namespace, Name: key.Name}
}

// sweep reports whether anything is left to watch over.
func (c *Controller) sweep(now time.Time, tidy bool) bool {
	moreFiltered := c.reportFiltered(now, false)
	c.mu.Lock()
	defer c.mu.Unlock()
	overdue := 0
	for _, state := range c.open {
		if state.running != nil {
			if c.reportRunning(state.running, now, math.MaxInt64) {
				overdue++
			}
			continue
		}
		if state.retrying != nil && now.Sub(state.lastEnd) > sweepEvery {
			state.endRetrying(0)
		}
		c.closeIfOver(state, now)
		c.release(state)
	}
	if tidy {
		c.reportQueued(now, c.rec.StallAfter, overdue)
	}
	return moreFiltered || len(c.open) > 0 || c.ready > 0
}

func (c *Controller) close(now time.Time) {
	c.reportFiltered(now, true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.open {
		if state.running != nil {
			c.reportRunning(state.running, now, 0) // The span is all that will be left of it.
		}
		state.endRetrying(0)
		if state.current != nil {
			c.endConvergence(state, c.workLeft(state), now)
		}
	}
	c.setStalled(0, 0)
}
