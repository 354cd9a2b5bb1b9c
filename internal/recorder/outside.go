package recorder

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	// outsideSettle suits a recording from outside, where an action or a Pod's start is only a silence.
	outsideSettle = 10 * time.Second
	// maxOpenOwners bounds the open rollouts; past it the quiet ones end early.
	maxOpenOwners = 10000
)

// Outside records calls whose reconciles are not visible. The writes under one top owner make a rollout.
type Outside struct {
	rec      *Recorder
	mirror   *history.Mirror
	rollouts rollout.Config
	stop     chan struct{}

	mu   sync.Mutex
	open map[model.Object]*ownerRollout
}

type ownerRollout struct {
	*rollout.Rollout
	owner history.Owner
	// reported is true once the owner's status has been written.
	reported bool
}

// Outside starts recording from outside, until its Close.
func (r *Recorder) Outside(mirror *history.Mirror) *Outside {
	o := &Outside{
		rec: r, mirror: mirror, rollouts: rollout.Config{Settle: outsideSettle, External: true, Open: r.openRoot},
		stop: make(chan struct{}), open: map[model.Object]*ownerRollout{},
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
		open.absorb(key, record, c.call.Response(), end)
	}
	blind = record.Blind && record.Verb == model.Update && record.Subresource != "scale"
	o.rec.later(eventPatience, c.call.Bytes, c.finish)
	return blind
}

func (o *Outside) join(key model.Object, owner history.Owner, req outcome.Request, at time.Time) {
	open := o.open[key]
	if open == nil || open.Arrive(at, open.editedBy(req, owner, at)) {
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

// editedBy reports whether a write is about the owner's next generation, or its replacement.
func (r *ownerRollout) editedBy(req outcome.Request, owner history.Owner, at time.Time) bool {
	if was, is := r.owner.UID, owner.UID; was != "" && is != "" && was != is {
		return true
	}
	// What a client writes just before it edits the owner, such as a new config, is part of the edit.
	isTheEdit := req.GVK.GroupKind() == owner.Kind && req.Key == owner.Key && req.Subresource == ""
	return r.owner.Generation > 0 && owner.Generation > r.owner.Generation && (!isTheEdit || r.reported || at.Sub(r.Began()) > rollout.DefaultSettle)
}

func (r *ownerRollout) absorb(key model.Object, call *model.Call, response history.Version, end time.Time) {
	r.Called(call, end)
	if call.Object.Named() != key || !call.IsWrite() || call.DryRun {
		return
	}
	if call.Subresource == "status" {
		r.Identify(call.Controller, key) // Rather than the kubectl that started it.
	}
	switch {
	case call.Troubled():
	case call.Verb == model.Delete:
		r.Observe(rollout.Status{Gone: true})
	case call.Subresource == "status" && response.Known():
		r.reported = true
		r.Observe(rollout.StatusOf(response.Object))
	}
}

// refresh looks the owner up again, since somebody else may write its status.
func (o *Outside) refresh(open *ownerRollout) {
	latest, deleted := o.mirror.WithUID(open.owner.UID)
	switch seen := open.Status(); {
	case deleted:
		open.Observe(rollout.Status{Gone: true})
	case latest == nil || seen.Gone || latest.GetResourceVersion() == seen.Version:
	case latest.GetGeneration() > 0 && latest.GetGeneration() == open.owner.Generation: // A later one is the next rollout's.
		open.Observe(rollout.StatusOf(latest))
	}
}

func (o *Outside) makeRoom(now time.Time) {
	for quiet := outsideSettle / 2; len(o.open) >= maxOpenOwners; quiet /= 2 {
		for key, open := range o.open {
			if quiet == 0 || now.Sub(open.QuietSince()) > quiet {
				o.refresh(open)
				open.Abandon(now)
				delete(o.open, key)
			}
		}
	}
}

func (o *Outside) sweep() {
	ticks := time.NewTicker(tidyEvery)
	defer ticks.Stop()
	for {
		select {
		case <-o.stop:
			return
		case now := <-ticks.C:
			o.tick(now)
		}
	}
}

func (o *Outside) tick(now time.Time) {
	defer o.rec.Guard()
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, open := range o.open {
		if o.refresh(open); open.Tick(now, rollout.Queue{}) {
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
		o.refresh(open)
		open.Stop(now, rollout.Queue{})
	}
	clear(o.open)
}
