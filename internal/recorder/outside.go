package recorder

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/trace"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// outsideSettle suits a recording from outside, where an action or a Pod's start is only a silence.
	outsideSettle = 10 * time.Second
	// maxOpenOwners bounds the open rollouts; past it some end early.
	maxOpenOwners = 10000
)

// Outside records calls whose reconciles are not visible. The writes under one top owner make a rollout.
type Outside struct {
	rec      *Recorder
	rollouts rollout.Config
	stop     chan struct{}

	mu   sync.Mutex
	open map[model.Object]*ownerRollout
	// reporters names the client that writes the status of each kind.
	reporters map[kschema.GroupKind]string
	// writer is the latest client to make a call.
	writer string
	// noticed are top owners that have changed, and may be unfinished with no write to show it. They
	// have their own lock, which is taken on the client's path.
	noticed  map[model.Object]bool
	noticing sync.Mutex
	warnings *lru.Cache[string, string]
}

type ownerRollout struct {
	*rollout.Rollout
	owner history.Owner
	// reported is true once the owner's status has been written.
	reported bool
}

// Outside starts recording from outside, until its Close.
func (r *Recorder) Outside() *Outside {
	o := &Outside{
		rec: r, rollouts: r.newRollouts(outsideSettle), stop: make(chan struct{}),
		open: map[model.Object]*ownerRollout{}, reporters: map[kschema.GroupKind]string{}, noticed: map[model.Object]bool{},
	}
	o.warnings, _ = lru.New[string, string](maxOpenOwners) // It fails only for a size below one.
	o.rollouts.External, o.rollouts.Warning = true, func(uid string) string {
		warning, _ := o.warnings.Peek(uid)
		return warning
	}
	// This tells a reader how the recording was made, even if no other root span reaches it.
	now := time.Now()
	r.emit(context.Background(), &model.Rollout{Controller: "rtrace record", Ending: model.Idle, External: true}, now, now, "")
	go o.sweep()
	return o
}

// Record records a call that is over, and reports whether it was an Update from an unknown version.
// owner is the top owner of its object, if that is known.
func (o *Outside) Record(req outcome.Request, response outcome.Response, start, end time.Time, owner history.Owner) (blind bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owner.UID == "" {
		owner = history.Owner{Kind: req.GVK.GroupKind(), Key: req.Key}
	}
	key := object.Named(owner.Kind, owner.Key)
	o.writer = req.Controller
	if req.Verb != model.Get && req.Verb != model.List && !req.DryRun {
		o.join(key, owner, req, start)
	}
	ctx, open := context.Background(), o.open[key]
	if open != nil {
		ctx = trace.ContextWithSpan(ctx, rootSpan(open.Rollout))
	}
	req.FromWire, req.Over = true, true
	c := o.rec.begin(ctx, req)
	c.start, c.end = start, end
	c.answer(response)
	record := &c.call.Record
	if open != nil {
		o.absorb(open, key, &c.call, response.Removed, end)
	}
	blind = record.Blind && record.Verb == model.Update && record.Subresource != "scale"
	o.rec.later(eventPatience, c.call.Bytes, c.finish)
	return blind
}

func (o *Outside) join(key model.Object, owner history.Owner, req outcome.Request, at time.Time) {
	open := o.open[key]
	if open == nil || open.Arrive(at, open.editBy(req, owner, at)) {
		delete(o.open, key)
		o.makeRoom(at)
		if since := at.Sub(owner.EditedAt); since > 0 && since < outsideSettle {
			at = owner.EditedAt
		}
		open = &ownerRollout{Rollout: rollout.Start(&o.rollouts, req.Controller, key, at)}
		o.open[key] = open
	}
	if owner.UID != "" && owner.Generation >= open.owner.Generation {
		open.owner, key.UID = owner, string(owner.UID)
		open.Identify("", key)
	}
}

// editBy says whether a write is about the owner's next generation, or its replacement.
func (r *ownerRollout) editBy(req outcome.Request, owner history.Owner, at time.Time) rollout.Edit {
	replaced := r.owner.UID != "" && owner.UID != "" && r.owner.UID != owner.UID
	// What a client writes just before it edits the owner, such as a new config, is part of the edit.
	isTheEdit := req.GVK.GroupKind() == owner.Kind && req.Key == owner.Key && req.Subresource == ""
	if replaced || r.owner.Generation > 0 && owner.Generation > r.owner.Generation && (!isTheEdit || r.reported || at.Sub(r.Began()) > rollout.DefaultSettle) {
		return rollout.NewGeneration
	}
	return rollout.NoEdit
}

func (o *Outside) absorb(open *ownerRollout, key model.Object, c *outcome.Call, removed bool, end time.Time) {
	call, response, kind := &c.Record, c.Response(), kschema.GroupKind{Group: key.Group, Kind: key.Kind}
	var own *rollout.Own
	switch current, watched := o.rec.History.Current(kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name}); {
	case !call.IsWrite() || call.DryRun:
	case call.Object.Named() != key || call.Troubled():
		if current != nil && open.Own().Version == "" && current.GetGeneration() == open.owner.Generation {
			own = new(o.ownOf(kind, history.Version{Object: current}, false))
		}
	case removed, call.Verb == model.Delete && current == nil, response.Known() && c.Finalized():
		own = &rollout.Own{Gone: true}
	case call.Verb == model.Delete:
		own = new(o.ownOf(kind, history.Version{Object: current}, true))
		own.Deleting, own.Condition, own.Reason = true, model.Waiting, "being deleted"
	case response.Known():
		if call.Subresource == "status" {
			open.reported, o.reporters[kind] = true, call.Controller
			open.Identify(call.Controller, key) // Rather than the kubectl that started it.
		}
		started := watched && call.Landed() && (call.Verb == model.Create || call.Effect().Touch("spec"))
		own = new(o.ownOf(kind, response, started || open.Own().Ours))
	}
	open.Called(call, response.Object, own, end)
}

func (o *Outside) ownOf(kind kschema.GroupKind, v history.Version, ours bool) rollout.Own {
	own := o.rec.ownOf(kind, v)
	own.Ours = own.Ours || ours || o.reporters[kind] != ""
	return own
}

// Warn notes a Warning Event about the object with a UID.
func (o *Outside) Warn(uid, warning string) { o.warnings.Add(uid, warning) }

// makeRoom ends some rollouts as they stand.
func (o *Outside) makeRoom(now time.Time) {
	for key, open := range o.open {
		if len(o.open) < maxOpenOwners {
			return
		}
		open.Abandon(now, rollout.Queue{})
		delete(o.open, key)
	}
}

func (o *Outside) sweep() {
	ticks := time.NewTicker(sweepEvery)
	defer ticks.Stop()
	for adopted := time.Now(); ; {
		select {
		case <-o.stop:
			return
		case now := <-ticks.C:
			// A client that is going to write about a change does so well before this.
			due := now.Sub(adopted) >= 2*tidyEvery
			if o.tick(now, due); due {
				adopted = now
			}
		}
	}
}

func (o *Outside) tick(now time.Time, adopt bool) {
	defer o.rec.Guard()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rollouts.Refill(); adopt {
		o.adopt(now)
	}
	for key, open := range o.open {
		if open.Due(now) && open.Tick(now, rollout.Queue{}) {
			delete(o.open, key)
		}
	}
}

// Close ends the open rollouts.
func (o *Outside) Close() {
	defer o.rec.Guard()
	close(o.stop)
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	for _, open := range o.open {
		open.Stop(now, rollout.Queue{})
	}
	clear(o.open)
}
