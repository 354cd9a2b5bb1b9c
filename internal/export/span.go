package export

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Span is a finished span. It is encoded before the call that takes it returns, so its slices
// may be reused.
type Span struct {
	Scope   Scope
	TraceID trace.TraceID
	ID      trace.SpanID
	Parent  trace.SpanID
	Name    string
	Kind    trace.SpanKind
	// Start and End are nanoseconds since the Unix epoch.
	Start, End int64
	Attributes []attribute.KeyValue
	Links      []sdktrace.Link
	Events     []sdktrace.Event
	Status     sdktrace.Status
}

// Scope names the library that made a span.
type Scope struct{ Name, Version string }

// SpanOf converts one of the SDK's.
func SpanOf(s sdktrace.ReadOnlySpan) Span {
	ids, scope := s.SpanContext(), s.InstrumentationScope()
	return Span{
		Scope:   Scope{scope.Name, scope.Version},
		TraceID: ids.TraceID(), ID: ids.SpanID(), Parent: s.Parent().SpanID(),
		Name: s.Name(), Kind: s.SpanKind(),
		Start: s.StartTime().UnixNano(), End: s.EndTime().UnixNano(),
		Attributes: s.Attributes(), Links: s.Links(), Events: s.Events(), Status: s.Status(),
	}
}

// statusCode translates the status: the API and the protocol number OK and Error differently.
func (s *Span) statusCode() tracepb.Status_StatusCode {
	switch s.Status.Code {
	case codes.Error:
		return tracepb.Status_STATUS_CODE_ERROR
	case codes.Ok:
		return tracepb.Status_STATUS_CODE_OK
	}
	return tracepb.Status_STATUS_CODE_UNSET
}
