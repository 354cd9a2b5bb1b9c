package recorder

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Pending records a "detect pending" span.
func (p *Pass) Pending(ctx context.Context, obj client.Object, step schema.Pending) {
	defer p.rec.Guard()
	step.Object = p.subject(obj)
	if obj != nil {
		step.Version = obj.GetResourceVersion()
	}
	p.update(func() {
		p.leaveUnwritten(step.Object, leftPending)
		p.vet(&step.Item, &step.Current, &step.Desired)
	})
	p.instant(ctx, &step)
}

// Schedule records a "schedule write" span.
func (p *Pass) Schedule(ctx context.Context, obj client.Object, step schema.Schedule) {
	defer p.rec.Guard()
	step.Object = p.subject(obj)
	p.update(func() { p.vet(&step.Decision, &step.Policy, &step.Reason) })
	p.instant(ctx, &step)
}

// vet makes a step's strings fit to record. The lock is held.
func (p *Pass) vet(texts ...*string) {
	for _, text := range texts {
		*text = clip(p.filter().Explicit(*text))
	}
}

func (p *Pass) instant(ctx context.Context, record schema.Record) {
	admitted := false
	if p.update(func() { admitted = p.admitChild(false) }); admitted {
		now := time.Now()
		p.rec.emit(p.parent(ctx), record, now, now, "")
	}
}

// parent makes a span the reconcile's own child, whatever spans the operator has started between.
func (p *Pass) parent(ctx context.Context) context.Context {
	if trace.SpanFromContext(ctx).SpanContext().SpanID() == p.span.SpanContext().SpanID() {
		return ctx
	}
	return trace.ContextWithSpan(ctx, p.span)
}

// Action runs do in an "action" span.
func (p *Pass) Action(ctx context.Context, obj client.Object, name string, do func(context.Context) error) (err error) {
	record := schema.Action{Name: clip(name), Result: schema.Panicked}
	span, outer := p.beginAction(ctx, obj, &record)
	defer func() { p.endAction(span, &record, outer, err) }()
	if span != nil {
		ctx = trace.ContextWithSpan(ctx, span)
	}
	err = do(ctx)
	record.Result = schema.Done
	return err
}

func (p *Pass) beginAction(ctx context.Context, obj client.Object, record *schema.Action) (span trace.Span, outer inFlight) {
	defer p.rec.Guard()
	record.Object = p.subject(obj)
	site, admitted := CallSite(), false
	p.update(func() {
		p.actions++
		p.worked = true
		outer, p.inFlight = p.inFlight, inFlight{verb: "action", noun: record.Name, site: site}
		admitted = p.admitChild(false)
	})
	if admitted {
		span = p.rec.start(p.parent(ctx), record.SpanName(), time.Now())
	}
	return span, outer
}

func (p *Pass) endAction(span trace.Span, record *schema.Action, outer inFlight, err error) {
	defer p.rec.Guard()
	p.update(func() { p.inFlight, record.Error = outer, p.filter().Message(err, p.answers) })
	if span == nil {
		return
	}
	defer span.End()
	if err != nil {
		record.Result = schema.Failed
	}
	failure := ""
	if record.Result != schema.Done {
		failure = string(record.Result)
	}
	p.rec.describe(span, record, failure)
}

// subject identifies the object of a step; nil stands for the reconcile's own.
func (p *Pass) subject(obj client.Object) (object schema.Object) {
	if obj != nil {
		return identify(p.rec.kindOf(obj), obj)
	}
	p.update(func() { object = p.record.Object })
	return object
}
