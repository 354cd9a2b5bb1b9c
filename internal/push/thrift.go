package push

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"

	"github.com/uber/jaeger-client-go/thrift"
	"github.com/uber/jaeger-client-go/thrift-gen/jaeger"
	"go.opentelemetry.io/otel/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// postThrift sends spans as Jaeger took them before 1.35: a request for each resource.
func postThrift(ctx context.Context, client *http.Client, url string, r *tracepb.ResourceSpans) error {
	body, err := thrift.NewTSerializer().Write(ctx, thriftBatch(r))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-thrift")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted && response.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return fmt.Errorf("%s: %q", response.Status, answer)
	}
	return nil
}

func thriftBatch(r *tracepb.ResourceSpans) *jaeger.Batch {
	batch := &jaeger.Batch{Process: &jaeger.Process{ServiceName: serviceOf(r)}}
	for _, tag := range tags(r.Resource.Attributes) {
		if tag.Key != serviceKey {
			batch.Process.Tags = append(batch.Process.Tags, tag)
		}
	}
	for _, scope := range r.ScopeSpans {
		for _, s := range scope.Spans {
			span := thriftSpan(s)
			span.Tags = withText(withText(span.Tags, "otel.scope.name", scope.Scope.Name), "otel.scope.version", scope.Scope.Version)
			batch.Spans = append(batch.Spans, span)
		}
	}
	return batch
}

func thriftSpan(s *tracepb.Span) *jaeger.Span {
	const sampled = 1
	span := &jaeger.Span{
		TraceIdHigh: word(s.TraceId), TraceIdLow: word(s.TraceId[8:]), SpanId: word(s.SpanId),
		OperationName: s.Name, Flags: sampled,
		StartTime: int64(s.StartTimeUnixNano / 1000), Duration: int64((s.EndTimeUnixNano - s.StartTimeUnixNano) / 1000),
		Tags: withText(tags(s.Attributes), "span.kind", trace.ValidateSpanKind(trace.SpanKind(s.Kind)).String()),
	}
	if s.ParentSpanId != nil {
		// Listed as well, or Jaeger would take a link within the trace for the parent.
		span.ParentSpanId = word(s.ParentSpanId)
		span.References = append(span.References, reference(jaeger.SpanRefType_CHILD_OF, s.TraceId, s.ParentSpanId))
	}
	for _, link := range s.Links {
		span.References = append(span.References, reference(jaeger.SpanRefType_FOLLOWS_FROM, link.TraceId, link.SpanId))
	}
	if s.Status != nil {
		span.Tags = append(withText(span.Tags, "otel.status_description", s.Status.Message), &jaeger.Tag{Key: "error", VType: jaeger.TagType_BOOL, VBool: new(true)})
	}
	for _, event := range s.Events {
		span.Logs = append(span.Logs, &jaeger.Log{Timestamp: int64(event.TimeUnixNano / 1000), Fields: withText(tags(event.Attributes), "event", event.Name)})
	}
	return span
}

func word(id []byte) int64 { return int64(binary.BigEndian.Uint64(id)) }

func reference(relation jaeger.SpanRefType, traceID, spanID []byte) *jaeger.SpanRef {
	return &jaeger.SpanRef{RefType: relation, TraceIdHigh: word(traceID), TraceIdLow: word(traceID[8:]), SpanId: word(spanID)}
}

func withText(tags []*jaeger.Tag, key, value string) []*jaeger.Tag {
	if value == "" {
		return tags
	}
	return append(tags, &jaeger.Tag{Key: key, VType: jaeger.TagType_STRING, VStr: &value})
}

func tags(attrs []*commonpb.KeyValue) []*jaeger.Tag {
	tags := make([]*jaeger.Tag, len(attrs))
	for i, a := range attrs {
		switch v := a.Value.Value.(type) {
		case *commonpb.AnyValue_BoolValue:
			tags[i] = &jaeger.Tag{Key: a.Key, VType: jaeger.TagType_BOOL, VBool: &v.BoolValue}
		case *commonpb.AnyValue_IntValue:
			tags[i] = &jaeger.Tag{Key: a.Key, VType: jaeger.TagType_LONG, VLong: &v.IntValue}
		case *commonpb.AnyValue_DoubleValue:
			tags[i] = &jaeger.Tag{Key: a.Key, VType: jaeger.TagType_DOUBLE, VDouble: &v.DoubleValue}
		default:
			tags[i] = &jaeger.Tag{Key: a.Key, VType: jaeger.TagType_STRING, VStr: new(a.Value.GetStringValue())}
		}
	}
	return tags
}
