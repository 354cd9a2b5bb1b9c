package push

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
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

func valueOf(a source.Attribute) *commonpb.AnyValue {
	switch v := a.Typed(); v.Type() {
	case attribute.BOOL:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: v.AsBool()}}
	case attribute.INT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: v.AsInt64()}}
	case attribute.FLOAT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: v.AsFloat64()}}
	default:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: schema.ValidUTF8(v.AsString())}}
	}
}
