package recorder

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

// root is a rollout's root span.
type root struct {
	rec  *Recorder
	span trace.Span
}

func (r *Recorder) openRoot(at time.Time, after rollout.Trace) rollout.Trace {
	if previous, ok := after.(root); ok {
		return root{r, r.start(context.Background(), "converge", at, trace.WithLinks(trace.Link{SpanContext: previous.span.SpanContext()}))}
	}
	return root{r, r.start(context.Background(), "converge", at)}
}

func rootSpan(open *rollout.Rollout) trace.Span { return open.Trace().(root).span }

func (r root) ID() string { return r.span.SpanContext().TraceID().String() }

func (r root) End(record *model.Rollout, began, end time.Time) {
	defer r.rec.Guard() // The rollout is over whatever becomes of its span.
	label, failure := record.Controller, ""
	if record.External {
		label = "" // The names that clients give themselves are not bounded.
	}
	if record.Ending != model.Idle {
		metrics.Rollouts.WithLabelValues(label, string(record.Ending)).Observe(end.Sub(began).Seconds())
	}
	if record.Ending == model.Unsettled {
		failure = string(record.Ending)
	}
	r.span.SetName(record.SpanName())
	r.rec.describe(r.span, record, failure)
	r.span.End(trace.WithTimestamp(end))
}
