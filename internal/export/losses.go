package export

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/model"
)

// recovered is how long a sink must work before its next failure is news for the log.
const recovered = time.Minute

// tally is some spans and the period that they cover.
type tally struct{ spans, from, to int64 }

func tallyOf(s *Span) tally { return tally{1, s.Start, s.End} }

func (t *tally) merge(other tally) {
	if t.spans == 0 {
		*t = other
		return
	}
	*t = tally{t.spans + other.spans, min(t.from, other.from), max(t.to, other.to)}
}

// losses accounts for one sink's lost spans: in a metric, in the log and in the recording itself.
type losses struct {
	log logr.Logger

	mu     sync.Mutex
	total  int64
	untold tally
	// told is when the sink last took a report of every loss so far.
	told time.Time
}

func (l *losses) add(lost tally, cause error) {
	metrics.Dropped.Add(float64(lost.spans))
	l.mu.Lock()
	news := l.total == 0 || !l.told.IsZero() && time.Since(l.told) > recovered
	l.total += lost.spans
	l.untold.merge(lost)
	l.told = time.Time{}
	l.mu.Unlock()
	if news {
		l.log.Error(cause, "Dropping spans; the operator is not affected, and rtrace_dropped_spans_total counts them")
	}
}

// tell sends a Dropped span that covers the losses since the last one. It goes past the queue and
// the sampler, either of which could lose it too.
func (l *losses) tell(ctx context.Context, to sink) {
	l.mu.Lock()
	untold, record := l.untold, model.Dropped{Total: l.total}
	l.mu.Unlock()
	if untold.spans == 0 {
		return
	}
	span := Span{Name: record.SpanName(), Kind: trace.SpanKindInternal, Start: untold.from, End: untold.to, Attributes: schema.Attributes(&record)}
	rand.Read(span.TraceID[:])
	rand.Read(span.ID[:])
	if to.send(ctx, OwnScope, to.encode(nil, &span)) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total == record.Total {
		l.untold, l.told = tally{}, time.Now()
	}
}
