package recorder

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/trace"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	// maxChildren bounds a reconcile's call and step spans; failures get a further tenth.
	maxChildren = 1000
	// maxNotes bounds each list that a reconcile keeps.
	maxNotes = 16
)

// Pass is one running reconcile.
type Pass struct {
	rec        *Recorder
	controller *Controller
	state      *keyState
	key        Key
	span       trace.Span
	ctx        context.Context
	wakeUp     wakeUp
	goroutine  string
	start, end time.Time
	// reportAt is the age at which the reconcile is next reported as stalled.
	reportAt time.Duration

	mu     sync.Mutex
	record schema.Reconcile
	notes  schema.ReconcileNotes
	reading
	inFlight inFlight
	vocabulary
	// unwritten are the objects with a failed write, or a pending item, and no write since.
	unwritten map[schema.Object]string
	// latest is the key's own object after the reconcile's writes.
	latest                     primary
	worked, gone               bool
	actions, writes, conflicts int64
}

type passKey struct{}

// PassFrom returns the reconcile that ctx belongs to, or nil.
func PassFrom(ctx context.Context) *Pass {
	pass, _ := ctx.Value(passKey{}).(*Pass)
	return pass
}

// Recorder returns the recorder that the reconcile belongs to.
func (p *Pass) Recorder() *Recorder { return p.rec }

// Run records one reconcile. A panic in it is recorded and goes on its way.
func (c *Controller) Run(ctx context.Context, key Key, do func(context.Context) (reconcile.Result, error)) (result reconcile.Result, err error) {
	ctx, pass := c.begin(ctx, key)
	returned := false
	defer func() { pass.finish(result, err, returned) }()
	result, err = do(ctx)
	returned = true
	return result, err
}

// begin returns the context to run the reconcile with. The Pass is nil if recording failed.
func (c *Controller) begin(ctx context.Context, key Key) (passCtx context.Context, _ *Pass) {
	passCtx = ctx
	defer c.rec.Guard()
	pass := &Pass{rec: c.rec, controller: c, key: key, start: time.Now(), reportAt: c.rec.StallAfter}
	c.admit(ctx, pass)

	ctx = context.WithValue(trace.ContextWithSpan(ctx, pass.span), passKey{}, pass)
	if ids := pass.span.SpanContext(); ids.IsValid() {
		ctx = logr.NewContext(ctx, log.FromContext(ctx, "traceID", ids.TraceID().String(), "spanID", ids.SpanID().String()))
	}
	pass.ctx = ctx
	c.rec.goroutines.enter(pass)
	c.rec.Wake()
	return ctx, pass
}

func (c *Controller) admit(ctx context.Context, pass *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state(pass.key)
	state.endRetrying(0)
	c.join(state, pass, c.dequeue(state, pass))
	state.running, c.open[pass.key] = pass, state

	root := state.current
	pass.state = state
	pass.record.Controller, pass.record.Object = c.name, c.object(pass.key)
	pass.record.Seq = c.rec.seq.Add(1)
	if !root.start.Equal(root.began) {
		pass.record.ConvergenceID = root.record.ID
	}
	pass.span = c.rec.start(trace.ContextWithSpan(ctx, root.span), pass.record.SpanName(), pass.start)
}

func (p *Pass) finish(result reconcile.Result, err error, returned bool) {
	if p == nil {
		return
	}
	defer p.rec.Guard()
	p.rec.goroutines.leave(p)
	defer p.release()
	defer p.controller.dismiss(p)
	p.conclude(result, err, returned)
	p.gatherNews()
}

// release lets go of what the reconcile handled, since a goroutine may keep its context for ever.
func (p *Pass) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reading, p.vocabulary, p.unwritten = reading{}, vocabulary{}, nil
}

func (p *Pass) conclude(result reconcile.Result, err error, returned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end = time.Now()
	switch {
	case !returned:
		p.record.Result = schema.Panicked
	case errors.Is(err, reconcile.TerminalError(nil)):
		p.record.Result = schema.Terminal
	case err != nil:
		p.record.Result = schema.Failed
	case result.RequeueAfter > 0:
		p.record.Result, p.record.Next = schema.RequeueAfter, result.RequeueAfter
	case result.Requeue: //nolint:staticcheck // Deprecated, and still honoured.
		p.record.Result = schema.Requeue
	default:
		p.record.Result = schema.Done
	}
	p.record.Reads = p.readsText()
	p.linkTriggers()
	p.record.Error = p.filter().Message(err, p.answers)
}

func (c *Controller) dismiss(pass *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := pass.state
	c.finished++
	state.running, state.lastEnd = nil, pass.end
	if pass.primaryRead {
		c.kind = kschema.GroupKind{Group: pass.record.Object.Group, Kind: pass.record.Object.Kind}
	}
	switch result := pass.record.Result; {
	case c.queued && (result == schema.Failed || result == schema.Requeue || result == schema.Panicked):
		state.retrying = pass
	default:
		pass.endSpan()
	}
	if state.current != nil { // It is nil for a reconcile that outlived Close.
		c.absorb(state, pass)
	}
	c.release(state)
}

func (p *Pass) endSpan() {
	failure := ""
	if result := p.record.Result; result == schema.Failed || result == schema.Terminal || result == schema.Panicked {
		failure = string(result)
	}
	if n := &p.notes; len(n.Finalizers)+len(n.Missed)+len(n.News)+len(n.Lagging) > 0 {
		p.record.Notes = n
	}
	p.rec.describe(p.span, &p.record, failure)
	p.span.End(trace.WithTimestamp(p.end))
}

// workLeft says what the finished reconcile visibly left to do.
func (p *Pass) workLeft() string {
	switch p.record.Result {
	case schema.Failed, schema.Terminal, schema.Panicked:
		return leftFailedReconcile
	case schema.Requeue:
		return leftBackoff
	}
	left := ""
	for _, why := range p.unwritten {
		if left == "" || why == leftFailedWrite {
			left = why
		}
	}
	if left == "" && !p.gone && !p.latest.Deleting && p.latest.Behind() {
		return leftBehind
	}
	return left
}

// update runs change under the lock, unless the reconcile is over: a goroutine may keep its context
// for longer.
func (p *Pass) update(change func()) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end.IsZero() {
		change()
	}
}

// admitChild reports whether there is room for another span. The lock is held.
func (p *Pass) admitChild(failed bool) bool {
	if p.record.Children >= maxChildren && (!failed || p.record.Children >= maxChildren+maxChildren/10) {
		p.record.Omitted++
		return false
	}
	p.record.Children++
	return true
}

func (p *Pass) leaveUnwritten(object schema.Object, why string) {
	if p.unwritten == nil {
		p.unwritten = map[schema.Object]string{}
	}
	if len(p.unwritten) < maxChildren {
		p.unwritten[object.Named()] = why
	}
}

func appendNote[T any](notes []T, note T) []T {
	if len(notes) >= maxNotes {
		return notes
	}
	return append(notes, note)
}
