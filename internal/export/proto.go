package export

import (
	"math"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// OTLP's field numbers. Writing spans straight to the wire spares the SDK's three allocations for
// every attribute.
const (
	resourceSpansResource, resourceSpansScopeSpans = 1, 2
	resourceAttributes                             = 1
	scopeSpansScope, scopeSpansSpans               = 1, 2
	scopeName, scopeVersion                        = 1, 2

	spanTraceID, spanID, spanParent, spanName, spanKind = 1, 2, 4, 5, 6
	spanStart, spanEnd, spanAttributes                  = 7, 8, 9
	spanEvents, spanLinks, spanStatus                   = 11, 13, 15

	eventTime, eventName, eventAttributes   = 1, 2, 3
	linkTraceID, linkSpanID, linkAttributes = 1, 2, 4
	statusMessage, statusCode               = 2, 3

	attributeKey, attributeValue                  = 1, 2
	valueString, valueBool, valueInt, valueDouble = 1, 2, 3, 4
)

// appendResourceSpans adds the fields of a ResourceSpans that holds a batch from appendProto.
func appendResourceSpans(buf []byte, resource []attribute.KeyValue, scope Scope, spans []byte) []byte {
	w := protoWriter{buf}
	outer := w.begin(resourceSpansResource)
	w.attributes(resourceAttributes, resource)
	w.end(outer)
	outer = w.begin(resourceSpansScopeSpans)
	inner := w.begin(scopeSpansScope)
	w.text(scopeName, scope.Name)
	w.text(scopeVersion, scope.Version)
	w.end(inner)
	w.buf = append(w.buf, spans...)
	w.end(outer)
	return w.buf
}

// appendProto adds s as a field of a ScopeSpans.
func appendProto(buf []byte, s *Span) []byte {
	w := protoWriter{buf}
	span := w.begin(scopeSpansSpans)
	w.bytes(spanTraceID, s.TraceID[:])
	w.bytes(spanID, s.ID[:])
	if s.Parent.IsValid() {
		w.bytes(spanParent, s.Parent[:])
	}
	w.text(spanName, s.Name)
	w.varint(spanKind, uint64(s.Kind))
	w.fixed(spanStart, uint64(s.Start))
	w.fixed(spanEnd, uint64(s.End))
	w.attributes(spanAttributes, s.Attributes)
	for _, e := range s.Events {
		event := w.begin(spanEvents)
		w.fixed(eventTime, uint64(e.Time.UnixNano()))
		w.text(eventName, e.Name)
		w.attributes(eventAttributes, e.Attributes)
		w.end(event)
	}
	for _, l := range s.Links {
		link := w.begin(spanLinks)
		traceID, id := l.SpanContext.TraceID(), l.SpanContext.SpanID()
		w.bytes(linkTraceID, traceID[:])
		w.bytes(linkSpanID, id[:])
		w.attributes(linkAttributes, l.Attributes)
		w.end(link)
	}
	if code := s.statusCode(); code != 0 {
		status := w.begin(spanStatus)
		w.text(statusMessage, s.Status.Description)
		w.varint(statusCode, uint64(code))
		w.end(status)
	}
	w.end(span)
	return w.buf
}

type protoWriter struct{ buf []byte }

// tag relies on every field number being under 16, which takes one byte.
func (w *protoWriter) tag(field protowire.Number, t protowire.Type) []byte {
	return append(w.buf, byte(protowire.EncodeTag(field, t)))
}

func (w *protoWriter) bytes(field protowire.Number, b []byte) {
	w.buf = protowire.AppendBytes(w.tag(field, protowire.BytesType), b)
}

func (w *protoWriter) text(field protowire.Number, s string) {
	w.buf = protowire.AppendString(w.tag(field, protowire.BytesType), schema.ValidUTF8(s))
}

func (w *protoWriter) varint(field protowire.Number, n uint64) {
	w.buf = protowire.AppendVarint(w.tag(field, protowire.VarintType), n)
}

func (w *protoWriter) fixed(field protowire.Number, n uint64) {
	w.buf = protowire.AppendFixed64(w.tag(field, protowire.Fixed64Type), n)
}

// begin opens a nested message, with one byte for its length, and returns where its content starts.
func (w *protoWriter) begin(field protowire.Number) int {
	w.buf = append(w.tag(field, protowire.BytesType), 0)
	return len(w.buf)
}

// end fills in the length, moving the content where one byte is too few.
func (w *protoWriter) end(start int) {
	if size := len(w.buf) - start; size < 0x80 {
		w.buf[start-1] = byte(size)
	} else {
		w.endLong(start)
	}
}

func (w *protoWriter) endLong(start int) {
	size := len(w.buf) - start
	extra := protowire.SizeVarint(uint64(size)) - 1
	w.buf = append(w.buf, make([]byte, extra)...)
	copy(w.buf[start+extra:], w.buf[start:])
	protowire.AppendVarint(w.buf[:start-1], uint64(size))
}

func (w *protoWriter) attributes(field protowire.Number, attrs []attribute.KeyValue) {
	for i := range attrs {
		pair := w.begin(field)
		w.text(attributeKey, string(attrs[i].Key))
		value := w.begin(attributeValue)
		switch v := &attrs[i].Value; v.Type() {
		case attribute.STRING:
			w.text(valueString, v.AsString())
		case attribute.INT64:
			w.varint(valueInt, uint64(v.AsInt64()))
		case attribute.BOOL:
			w.varint(valueBool, protowire.EncodeBool(v.AsBool()))
		case attribute.FLOAT64:
			w.fixed(valueDouble, math.Float64bits(v.AsFloat64()))
		default: // Lists and maps become JSON text, as they do in Jaeger.
			w.text(valueString, v.String())
		}
		w.end(value)
		w.end(pair)
	}
}
