package recorder

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/trace"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// eventPatience is how long a call's span waits for the version that explains it.
const eventPatience = time.Second

// Request is a call as it is about to be made.
type Request struct {
	Verb        string
	GVK         kschema.GroupVersionKind
	Key         types.NamespacedName
	Subresource string
	// Controller names the caller outside a reconcile, if anything does.
	Controller string
	Site       string
	// Object is the caller's own, if it gave one of this kind. It is not kept past Begin.
	Object client.Object
	// Body is what is sent in Object's place where that is of another kind, such as Scale.
	Body client.Object
	// Base is the version that the caller read. Where it is unknown the informers are asked.
	Base          history.Version
	Manager       string
	DryRun, Force bool
	// Locked is true for a delete with a resourceVersion precondition.
	Locked bool
	// SetsGrace is true for a delete with a grace period, which can hasten one that is under way.
	SetsGrace bool
}

// Response is what came of a call.
type Response struct {
	// Object is the answer where that is the object itself. It is kept, so nobody may change it.
	Object client.Object
	// Borrowed says that the caller will change Object after all, so that a copy is kept; see Call.Kept.
	Borrowed bool
	// Version is the answer's resourceVersion where the answer is of another kind, such as Scale.
	Version string
	Err     error
	// Unsent is true where the client gave up before it tried to reach the server.
	Unsent bool
	// PatchType and Patch are the body of a patch or an apply, which a client makes as it sends.
	PatchType types.PatchType
	Patch     []byte
	// Substitute is "guarded" or "locked" where the metadata patch stood in for an Update. Passed
	// is true where it went past another writer.
	Substitute string
	Passed     bool
	Wire
}

// Wire is what only the HTTP exchange shows.
type Wire struct {
	AuditID  string
	Warnings []string
	// Manager and DryRun are set where a client beneath ours added them.
	Manager   string
	DryRun    bool
	Resource  string
	Throttled time.Duration
	TooMany   int64
}

// Call is a request in flight. A nil Call records nothing.
type Call struct {
	rec        *Recorder
	ctx        context.Context
	pass       *Pass
	outer      inFlight
	start, end time.Time
	span       trace.Span

	gvk    kschema.GroupVersionKind
	key    types.NamespacedName
	goType reflect.Type
	feed   *history.Feed
	// followed is the object whose versions feed keeps for this call.
	followed types.UID
	// base is what the caller read, sent what it asked to create, and response what it got.
	base, sent, response, kept history.Version
	// ownLatest is this process's last write to the object before the answer came.
	ownLatest *ownWrite
	// repeated is true for a delete of an object that is already being deleted.
	repeated bool
	// storedNothing is true where the server accepted the write and made no new version.
	storedNothing bool

	record schema.Call
	notes  schema.CallNotes
}

// Begin is called before a request. Outside a reconcile the span's parent is ctx's, if it has one.
func (r *Recorder) Begin(ctx context.Context, req Request) *Call {
	if r == nil {
		return nil
	}
	defer r.Guard()
	call := r.begin(ctx, req)
	if call.record.IsWrite() {
		call.prepare(req)
		if call.feed != nil {
			call.followed = types.UID(call.record.Object.UID)
			call.feed.Follow(call.followed)
		}
	}
	call.pass.update(func() {
		call.outer, call.pass.inFlight = call.pass.inFlight, inFlight{verb: req.Verb, noun: req.GVK.Kind, site: req.Site}
	})
	call.start = time.Now()
	return call
}

func (r *Recorder) begin(ctx context.Context, req Request) *Call {
	call := &Call{rec: r, ctx: ctx, pass: PassFrom(ctx), gvk: req.GVK, key: req.Key, record: schema.Call{
		Controller:  req.Controller,
		Verb:        req.Verb,
		Object:      schema.Object{Group: req.GVK.Group, Kind: req.GVK.Kind, Namespace: clip(req.Key.Namespace), Name: clip(req.Key.Name)},
		Subresource: req.Subresource,
		Site:        req.Site,
		Manager:     req.Manager,
		DryRun:      req.DryRun,
		Force:       req.Force,
		Locked:      req.Locked,
	}}
	if call.pass != nil {
		call.ctx, call.record.Controller = call.pass.parent(ctx), call.pass.controller.name
	}
	return call
}

// End is called with the answer. It returns the span's content so far, which the caller must not
// keep: what waits for a watch event is added later.
func (c *Call) End(response Response) (record schema.Call) {
	if c == nil {
		return record
	}
	defer c.rec.Guard()
	if c.end.IsZero() {
		c.end = time.Now()
	}
	c.describeAnswer(response)
	if c.record.IsWrite() {
		c.judge(response)
		if response.Borrowed && c.response.Known() {
			c.kept = c.copyResponse()
			c.response = c.kept
		}
		metrics.Writes.WithLabelValues(c.metricLabel(), c.record.Verb, string(c.record.Outcome)).Inc()
	}

	admitted := true
	c.pass.update(func() { admitted = c.pass.noteCall(c, response.Err) })
	if admitted {
		c.span = c.rec.start(c.ctx, c.record.SpanName(), c.start, trace.WithSpanKind(trace.SpanKindClient))
	} else {
		c.span = trace.SpanFromContext(under(trace.SpanContextFromContext(c.ctx))) // A span that records nothing.
	}
	if c.changedSomething() {
		c.enter(response.Passed)
	}
	record = c.record
	if c.record.IsWrite() && c.record.Failed() {
		c.logFailure()
	}
	c.rec.later(eventPatience, c.bytes, c.finish)
	return record
}

// bytes is the memory that the call holds while its span waits.
func (c *Call) bytes() int { return c.base.Bytes() + c.sent.Bytes() + c.response.Bytes() }

// Kept returns the copy that End made of a borrowed response, if it got that far.
func (c *Call) Kept() history.Version {
	if c == nil {
		return history.Version{}
	}
	return c.kept
}

// copyResponse copies no more than the diff against the base has shown to be new.
func (c *Call) copyResponse() history.Version {
	if !c.base.Known() || c.sent.Known() || c.base.Transformed || c.base.Shared || c.storedNothing && c.record.Version != c.base.ResourceVersion() {
		return history.Copy(c.response.Object)
	}
	same := func(section string) bool {
		return !slices.ContainsFunc(c.record.Changed(), func(change schema.Change) bool {
			return change.Op == schema.Truncated || fieldpath.Under(change.Path, section)
		})
	}
	return history.CopySince(c.base.Object, c.response.Object, same("spec"), same("status"))
}

// metricLabel is bounded, which the names that clients give themselves are not.
func (c *Call) metricLabel() string {
	if c.pass == nil {
		return ""
	}
	return c.record.Controller
}

func (c *Call) describeAnswer(response Response) {
	record, notes := &c.record, &c.notes
	record.AuditID, record.Version = clip(response.AuditID), response.Version
	record.DryRun = record.DryRun || response.DryRun
	if record.IsWrite() {
		record.Manager = clip(cmp.Or(response.Manager, record.Manager, c.rec.Manager))
	}
	notes.Throttled, notes.TooMany = response.Throttled, response.TooMany
	for _, warning := range response.Warnings {
		notes.Warnings = appendNote(notes.Warnings, redact.Warning(warning))
	}
	if response.Err != nil {
		notes.Failure = redact.Failure(response.Err)
		notes.Failure.Resource = cmp.Or(response.Resource, notes.Failure.Resource)
		record.Outcome, record.Notes = failedOutcome(notes.Failure), notes
		if response.Unsent && record.Outcome == schema.Unknown {
			record.Outcome = schema.Rejected
			if notes.Failure.Reason == "Connection" {
				notes.Failure.Reason = "Client"
			}
		}
	}
	if obj := response.Object; obj != nil && response.Err == nil {
		c.response = history.Version{Object: obj}
		record.Object = identify(c.gvk.GroupKind(), obj)
		record.Owner, record.Version, record.State = controllerUID(obj), obj.GetResourceVersion(), stateOf(obj)
	}
}

func (c *Call) changedSomething() bool {
	record := &c.record
	stored := record.Outcome == schema.Applied || record.Outcome == schema.Discarded && !c.storedNothing
	return stored && !record.DryRun
}

// noteCall adds a call to its reconcile, and reports whether there is room for its span.
func (p *Pass) noteCall(c *Call, err error) bool {
	record := &c.record
	p.inFlight = c.outer
	p.noteAnswer(record.Object, err)
	failed := record.Failed() && !record.Harmless()
	if !record.IsWrite() || record.DryRun {
		return p.admitChild(failed)
	}
	p.writes++
	if record.Outcome == schema.Conflict {
		p.conflicts++
	}
	p.worked = p.worked || failed || record.Outcome == schema.Applied || record.Outcome == schema.Discarded
	switch {
	case failed && record.Notes.Failure.Reason != "NotFound": // What is gone needs no write.
		p.leaveUnwritten(record.Object, leftFailedWrite)
	case record.Outcome != schema.Discarded:
		delete(p.unwritten, record.Object.Named())
	}
	if obj := c.response.Object; obj != nil {
		p.sight(c.gvk, client.ObjectKeyFromObject(obj), c.response, true)
		p.noteLagging(c.gvk.GroupKind(), obj)
		if record.Object.UID == p.record.Object.UID {
			p.latest.State, p.latest.version, p.gone = record.State, record.Version, c.finalized()
		}
	}
	return p.admitChild(failed)
}

// logFailure makes sure that a conflict is never silent, whatever the reconciler does with it.
func (c *Call) logFailure() {
	log, err := logr.FromContext(c.ctx)
	if err != nil {
		log = c.rec.Log
	}
	if c.record.Harmless() {
		log = log.V(1)
	}
	log.Info("Write failed", "call", c.record.SpanName(), "object", c.record.Object.String(),
		"outcome", string(c.record.Outcome), "reason", c.notes.Failure.String(), "site", c.record.Site)
}

// finish ends the span once the versions around the call are known, or time is up.
func (c *Call) finish(timeUp bool) bool {
	record, notes := &c.record, &c.notes
	if record.IsWrite() && !c.explain(timeUp) {
		return false
	}
	if c.feed != nil {
		c.feed.Unfollow(c.followed)
	}
	if record.Outcome == schema.Conflict {
		rival := notes.Rival.Manager
		if causes := notes.Failure.Causes; rival == "" && len(causes) > 0 {
			rival = causes[0].Manager
		}
		metrics.Conflicts.WithLabelValues(c.metricLabel(), metrics.Rival(rival)).Inc()
	}
	if !reflect.ValueOf(notes).Elem().IsZero() {
		record.Notes = notes
	}
	failure := ""
	if record.Failed() && !record.Harmless() || record.Outcome == schema.Discarded {
		failure = string(record.Outcome)
	}
	c.rec.describe(c.span, record, failure)
	c.span.End(trace.WithTimestamp(c.end))
	return true
}
