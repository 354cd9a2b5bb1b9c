package push

import (
	"slices"
	"strconv"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/source"
)

const serviceKey = "service.name"

// resourceOf returns s's resource and scope, as yet without spans.
func resourceOf(s *source.Span, service string) *tracepb.ResourceSpans {
	attrs := s.Resource
	if service != "" {
		attrs = slices.DeleteFunc(slices.Clone(attrs), func(a source.Attribute) bool { return string(a.Key) == serviceKey })
		attrs = append(attrs, source.Attribute{Key: []byte(serviceKey), Value: []byte(service)})
	}
	return &tracepb.ResourceSpans{
		Resource:   &resourcepb.Resource{Attributes: keyValues(attrs)},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: text(s.ScopeName), Version: text(s.ScopeVersion)}}},
	}
}

func serviceOf(r *tracepb.ResourceSpans) string {
	for _, a := range r.Resource.Attributes {
		if a.Key == serviceKey {
			return a.Value.GetStringValue()
		}
	}
	return "unknown_service"
}

func protoOf(s *source.Span) *tracepb.Span {
	span := &tracepb.Span{
		TraceId: slices.Clone(s.TraceID[:]), SpanId: slices.Clone(s.ID[:]),
		Name: text(s.Name), Kind: tracepb.Span_SpanKind(s.Kind),
		StartTimeUnixNano: uint64(s.Start), EndTimeUnixNano: uint64(max(s.Start, s.End)),
		Attributes: keyValues(s.Attributes),
	}
	if s.Parent.IsValid() {
		span.ParentSpanId = slices.Clone(s.Parent[:])
	}
	if s.Failed {
		span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: text(s.Message)}
	}
	for _, link := range s.Links {
		span.Links = append(span.Links, &tracepb.Span_Link{TraceId: link.TraceID[:], SpanId: link.ID[:]})
	}
	for _, event := range s.Events {
		span.Events = append(span.Events, &tracepb.Span_Event{TimeUnixNano: uint64(event.Time), Name: text(event.Name), Attributes: keyValues(event.Attributes)})
	}
	return span
}

func text(b []byte) string { return schema.ValidUTF8(string(b)) }

func keyValues(attrs []source.Attribute) []*commonpb.KeyValue {
	pairs := make([]*commonpb.KeyValue, len(attrs))
	for i, a := range attrs {
		pairs[i] = &commonpb.KeyValue{Key: text(a.Key), Value: valueOf(a)}
	}
	return pairs
}

// valueOf keeps as text a value that is not of its stated type.
func valueOf(a source.Attribute) *commonpb.AnyValue {
	switch a.Type {
	case source.Bool:
		if b, err := strconv.ParseBool(string(a.Value)); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: b}}
		}
	case source.Int:
		if n, err := strconv.ParseInt(string(a.Value), 10, 64); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: n}}
		}
	case source.Float:
		if f, err := strconv.ParseFloat(string(a.Value), 64); err == nil {
			return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: f}}
		}
	}
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text(a.Value)}}
}
