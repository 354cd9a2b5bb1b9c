// Package save writes spans from any source as a recording.
package save

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/export"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/source"
	"github.com/reconciletrace/reconciletrace/model"
)

const lineBytes = 128 << 10

// batch is spans of one resource and scope.
type batch struct {
	resource []attribute.KeyValue
	scope    export.Scope
	spans    []byte
}

// Spans writes each distinct span of the sources, and returns the reader's notes.
func Spans(ctx context.Context, w io.Writer, sources []string, opts source.Options) ([]string, error) {
	var (
		mu   sync.Mutex
		seen = map[source.Key]bool{}
		b    batch
	)
	notes, err := source.Read(ctx, sources, opts, func() source.Handler {
		return func(s *source.Span) (err error) {
			resource, span := keyValues(s.Resource), spanOf(s)
			mu.Lock()
			defer mu.Unlock()
			key := source.Key{TraceID: s.TraceID, ID: s.ID}
			if seen[key] {
				return nil
			}
			if seen[key] = true; len(b.spans) >= lineBytes || b.scope != span.Scope || !slices.Equal(b.resource, resource) {
				err, b = b.write(w), batch{resource, span.Scope, b.spans[:0]}
			}
			b.spans = export.AppendJSON(b.spans, &span)
			return err
		}
	})
	if err != nil {
		return nil, err
	}
	return notes, b.write(w)
}

func (b batch) write(w io.Writer) (err error) {
	if len(b.spans) > 0 {
		_, err = w.Write(export.AppendJSONLine(nil, b.resource, b.scope, b.spans))
	}
	return err
}

// Reports adds some that were made after the recording, under their processes.
func Reports(w io.Writer, reports []*model.Report) error {
	for _, r := range reports {
		span := export.Span{
			TraceID: r.TraceID, ID: r.ID, Parent: r.Parent, Name: r.SpanName(), Kind: trace.SpanKindInternal,
			Start: int64(r.Start), End: int64(r.End), Attributes: schema.Attributes(r),
		}
		resource := []attribute.KeyValue{
			attribute.String("service.name", r.Process.Service), attribute.String(schema.ProcessKey, r.Process.ID), attribute.Int(schema.VersionKey, r.Process.Format),
		}
		if err := (batch{resource, export.OwnScope, export.AppendJSON(nil, &span)}).write(w); err != nil {
			return err
		}
	}
	return nil
}

func spanOf(s *source.Span) export.Span {
	span := export.Span{
		Scope: export.Scope{Name: string(s.ScopeName), Version: string(s.ScopeVersion)}, TraceID: s.TraceID, ID: s.ID, Parent: s.Parent,
		Name: string(s.Name), Kind: s.Kind, Start: s.Start, End: s.End, Attributes: keyValues(s.Attributes),
	}
	if s.Failed {
		span.Status = sdktrace.Status{Code: codes.Error, Description: string(s.Message)}
	}
	for _, link := range s.Links {
		span.Links = append(span.Links, sdktrace.Link{SpanContext: trace.NewSpanContext(trace.SpanContextConfig{TraceID: link.TraceID, SpanID: link.ID})})
	}
	for _, event := range s.Events {
		span.Events = append(span.Events, sdktrace.Event{Name: string(event.Name), Time: time.Unix(0, event.Time), Attributes: keyValues(event.Attributes)})
	}
	return span
}

func keyValues(attrs []source.Attribute) []attribute.KeyValue {
	pairs := make([]attribute.KeyValue, len(attrs))
	for i, a := range attrs {
		pairs[i] = attribute.KeyValue{Key: attribute.Key(a.Key), Value: a.Typed()}
	}
	return pairs
}
