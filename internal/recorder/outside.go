package recorder

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	// OutsideSettleAfter suits a recording from outside, where an action or a Pod's start is only a silence.
	OutsideSettleAfter = 10 * time.Second
	// maxOpenOwners bounds the open convergences; past it the quiet ones end early.
	maxOpenOwners = 10000
	// conflictRetry is how soon a lost write is retried if it is still wanted.
	conflictRetry = 2 * time.Second

	leftNotReady = "not ready"
)

// Owner is the object at the top of a call's chain of controller references.
type Owner struct {
	Object     schema.Object
	Generation int64
	// EditedAt is when that generation was first seen, if it was seen to change.
	EditedAt time.Time
	// Latest, if set, looks the owner up again.
	Latest func() (_ history.Version, deleted bool)
}

// Outside records calls whose reconciles are not visible. Writes under one owner make a convergence,
// which ends at the owner's next generation, or after SettleAfter of quiet with no work left.
type Outside struct {
	rec  *Recorder
	stop chan struct{}

	mu   sync.Mutex
	open map[schema.Object]*outsideConvergence
}

type outsideConvergence struct {
	convergence
	owner    Owner
	lastCall time.Time
	// reported is the owner's state as its latest status write left it, and zero before the first.
	reported schema.State
	// failed holds the objects whose latest write failed, and until when that counts as work left.
	failed map[schema.Object]time.Time
}

// Outside starts recording from outside, until its Close.
func (r *Recorder) Outside() *Outside {
	o := &Outside{rec: r, stop: make(chan struct{}), open: map[schema.Object]*outsideConvergence{}}
	// This tells a reader how the recording was made, even if no other root span reaches it.
	now := time.Now()
	r.emit(context.Background(), &schema.Convergence{Controller: "rtrace record", Ending: schema.Idle, External: true}, now, now, "")
	go o.sweep()
	return o
}

// DropEmptyIntent is for a call whose object was read from the wire, where the empty values that
// the caller's own structs add and drop would look like changes that it meant.
func (c *Call) DropEmptyIntent() {
	if c != nil {
		c.record.Intent = c.rec.Differ.Deliberate(c.record.Intent)
	}
}

// Record records a call that is over, and returns its span's content so far.
func (o *Outside) Record(req Request, response Response, start, end time.Time, owner Owner) schema.Call {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := owner.Object.Named()
	if req.Verb != schema.Get && req.Verb != schema.List && !req.DryRun {
		o.join(key, owner, req, start)
	}
	ctx, open := context.Background(), o.open[key]
	if open != nil {
		ctx = trace.ContextWithSpan(ctx, open.span)
	}
	call := o.rec.Begin(ctx, req)
	if call == nil {
		return schema.Call{}
	}
	call.start, call.end = start, end
	call.DropEmptyIntent()
	record := call.End(response)
	if open != nil {
		open.absorb(&record, end)
	}
	return record
}

func (o *Outside) join(key schema.Object, owner Owner, req Request, at time.Time) {
	open := o.open[key]
	switch {
	case open == nil:
	case open.endsBefore(req, owner, at):
		// The owner's status may be about its next generation by now, so only its writes can tell.
		left := open.failureLeft(at)
		if open.reported.Ready == "False" {
			left = cmp.Or(left, leftNotReady)
		}
		o.end(key, left, at)
	case open.spans >= maxTraceSpans:
		o.carryOn(key, leftRunning, at)
	}
	if open = o.open[key]; open == nil {
		o.makeRoom(at)
		if since := at.Sub(owner.EditedAt); since > 0 && since < o.rec.SettleAfter {
			at = owner.EditedAt
		}
		open = &outsideConvergence{convergence: o.rec.openConvergence(schema.Convergence{Controller: req.Controller, External: true}, at), owner: owner}
		o.open[key] = open
	}
	if owner.Object.UID != "" && owner.Generation >= open.owner.Generation {
		open.owner = owner
	}
}

// endsBefore reports whether a write is part of the owner's next convergence.
func (c *outsideConvergence) endsBefore(req Request, owner Owner, at time.Time) bool {
	was, is := c.owner.Object.UID, owner.Object.UID
	switch {
	case was != "" && is != "" && was != is:
		return true
	case c.owner.Generation > 0 && owner.Generation > c.owner.Generation:
		// What a client writes just before it edits the owner, such as a new config, is part of the edit.
		edits := req.GVK.Kind == owner.Object.Kind && req.Key.Name == owner.Object.Name && req.Subresource == ""
		return !edits || c.reported != schema.State{} || at.Sub(c.start) > defaultSettleAfter
	}
	return c.reported.Ready == "True" && !c.reported.Behind() && at.Sub(c.lastCall) > defaultSettleAfter && c.failureLeft(at) == ""
}

func (o *Outside) makeRoom(now time.Time) {
	for quiet := o.rec.SettleAfter / 2; len(o.open) >= maxOpenOwners; quiet /= 2 {
		for key, open := range o.open {
			if quiet == 0 || now.Sub(open.lastCall) > quiet {
				o.end(key, open.workLeft(now), now)
			}
		}
	}
}

func (c *outsideConvergence) absorb(call *schema.Call, end time.Time) {
	c.spans++
	if !call.IsWrite() || call.DryRun {
		return
	}
	c.record.Writes++
	object, failed := call.Object.Named(), call.Failed() && !call.Harmless()
	if object == c.owner.Object.Named() {
		c.gone = c.gone || call.Verb == schema.Delete && !failed
		if call.Subresource == "status" {
			c.record.Controller = call.Controller // Rather than the kubectl that started it.
			if !failed {
				c.reported = call.State
			}
		}
	}
	if failed || call.Outcome == schema.Applied || call.Outcome == schema.Discarded {
		c.lastWork = end
	}
	// Writes that store nothing must not hold a convergence open for ever.
	if c.lastWork.Equal(end) || c.lastCall.IsZero() {
		c.lastCall = end
	}
	patience := maxTraceAge // A backoff can be this long.
	if call.Outcome == schema.Conflict {
		c.record.Conflicts++
		patience = conflictRetry
	}
	switch {
	case !failed || call.Notes.Failure.Reason == "NotFound": // What is gone needs no write.
		delete(c.failed, object)
	case c.failed == nil:
		c.failed = map[schema.Object]time.Time{object: end.Add(patience)}
	case len(c.failed) < maxChildren:
		c.failed[object] = end.Add(patience)
	}
}

func (c *outsideConvergence) failureLeft(now time.Time) string {
	for _, until := range c.failed {
		if now.Before(until) {
			return leftFailedWrite
		}
	}
	return ""
}

func (c *outsideConvergence) workLeft(now time.Time) string {
	var latest history.Version
	if c.owner.Latest != nil {
		var deleted bool
		if latest, deleted = c.owner.Latest(); deleted {
			c.gone = true
			return ""
		}
	}
	if left := c.failureLeft(now); left != "" || !latest.Known() || c.gone || c.lastWork.IsZero() {
		return left
	}
	switch state := stateOf(latest.Object); {
	case state.Generation != c.owner.Generation: // That is the next convergence's work.
	case state.Behind():
		return leftBehind
	case state.Ready == "False", isUnfinished(latest.Object):
		return leftNotReady
	}
	return ""
}

// isUnfinished reads the conditions that an object for one piece of work has in place of Ready.
func isUnfinished(obj client.Object) bool {
	conditions := member(member(content(obj), "Status", "status"), "Conditions", "conditions")
	for i := 0; conditions.Kind() == reflect.Slice && i < conditions.Len(); i++ {
		switch condition := conditions.Index(i); text(member(condition, "Type", "type")) {
		case "Complete", "Completed", "Succeeded":
			return text(member(condition, "Status", "status")) != "True"
		}
	}
	return false
}

func (o *Outside) sweep() {
	ticks := time.NewTicker(o.rec.SettleAfter / 4)
	defer ticks.Stop()
	for {
		select {
		case <-o.stop:
			return
		case now := <-ticks.C:
			o.endQuiet(now)
		}
	}
}

func (o *Outside) endQuiet(now time.Time) {
	defer o.rec.Guard()
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, open := range o.open {
		left := leftRunning
		if now.Sub(open.lastCall) > o.rec.SettleAfter {
			left = open.workLeft(now)
		}
		switch {
		case left == "" || now.Sub(open.lastCall) >= maxTraceAge:
			o.end(key, left, now)
		case now.Sub(open.start) >= maxTraceAge:
			o.carryOn(key, left, now)
		}
	}
}

func (o *Outside) carryOn(key schema.Object, left string, now time.Time) {
	open := o.open[key]
	open.name(key)
	open.carryOn(o.rec, "", left, now)
}

func (c *outsideConvergence) name(key schema.Object) {
	c.record.Object = c.owner.Object
	c.record.Object.Namespace, c.record.Object.Name = clip(key.Namespace), clip(key.Name)
}

func (o *Outside) end(key schema.Object, left string, now time.Time) {
	open := o.open[key]
	delete(o.open, key)
	open.name(key)
	if left == "" && open.lastWork.IsZero() {
		now = open.lastCall
	}
	open.end(o.rec, "", left, now)
}

// Close ends the open convergences.
func (o *Outside) Close() {
	defer o.rec.Guard()
	close(o.stop)
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	for key, open := range o.open {
		o.end(key, open.workLeft(now), now)
	}
}
