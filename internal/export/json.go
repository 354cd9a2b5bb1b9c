package export

import (
	"bytes"
	"encoding/hex"
	"math"
	"sync"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/otel/attribute"
)

// AppendJSONLine adds a batch of spans from AppendJSON as one line of OTLP JSON.
func AppendJSONLine(buf []byte, resource []attribute.KeyValue, scope Scope, spans []byte) []byte {
	w := jsonWriter{jx.Writer{Buf: buf}}
	w.raw(`{"resourceSpans":[{"resource":{`)
	w.attributes(`"attributes":[`, resource)
	w.text(`},"scopeSpans":[{"scope":{"name":`, scope.Name)
	if scope.Version != "" {
		w.text(`,"version":`, scope.Version)
	}
	w.raw(`},"spans":[`)
	w.Raw(spans)
	w.endList()
	w.raw("}]}]}\n")
	// Once for the line, and off the operator's goroutines, rather than for every string.
	if !utf8.Valid(w.Buf) {
		return bytes.ToValidUTF8(w.Buf, []byte("\uFFFD"))
	}
	return w.Buf
}

// AppendJSON adds s and a comma.
func AppendJSON(buf []byte, s *Span) []byte {
	w := jsonWriters.Get().(*jsonWriter)
	defer jsonWriters.Put(w)
	w.Buf = buf
	w.id(`{"traceId":"`, s.TraceID[:])
	w.id(`,"spanId":"`, s.ID[:])
	if s.Parent.IsValid() {
		w.id(`,"parentSpanId":"`, s.Parent[:])
	}
	w.text(`,"name":`, s.Name)
	w.raw(`,"kind":`)
	w.Int(int(s.Kind))
	w.integer(`,"startTimeUnixNano":"`, s.Start)
	w.integer(`,"endTimeUnixNano":"`, s.End)
	w.attributes(`,"attributes":[`, s.Attributes)
	if len(s.Events) > 0 {
		w.raw(`,"events":[`)
		for _, event := range s.Events {
			w.integer(`{"timeUnixNano":"`, event.Time.UnixNano())
			w.text(`,"name":`, event.Name)
			w.attributes(`,"attributes":[`, event.Attributes)
			w.raw("},")
		}
		w.endList()
	}
	if len(s.Links) > 0 {
		w.raw(`,"links":[`)
		for _, link := range s.Links {
			traceID, spanID := link.SpanContext.TraceID(), link.SpanContext.SpanID()
			w.id(`{"traceId":"`, traceID[:])
			w.id(`,"spanId":"`, spanID[:])
			w.attributes(`,"attributes":[`, link.Attributes)
			w.raw("},")
		}
		w.endList()
	}
	if code := s.statusCode(); code != 0 {
		w.text(`,"status":{"message":`, s.Status.Description)
		w.raw(`,"code":`)
		w.Int32(int32(code))
		w.ObjEnd()
	}
	w.raw("},")
	return w.Buf
}

// jsonWriter's methods write some literal JSON and then a value.
type jsonWriter struct{ jx.Writer }

var jsonWriters = sync.Pool{New: func() any { return new(jsonWriter) }}

// raw is RawStr without the library's care for streams, so that it is inlined.
func (w *jsonWriter) raw(s string) { w.Buf = append(w.Buf, s...) }

func (w *jsonWriter) text(before, s string) {
	w.raw(before)
	w.Str(s)
}

func (w *jsonWriter) id(before string, id []byte) {
	w.Buf = append(hex.AppendEncode(append(w.Buf, before...), id), '"')
}

func (w *jsonWriter) integer(before string, n int64) {
	w.raw(before)
	w.Int64(n)
	w.raw(`"`)
}

// endList closes a list whose entries each end in a comma.
func (w *jsonWriter) endList() {
	if last := len(w.Buf) - 1; w.Buf[last] == ',' {
		w.Buf = w.Buf[:last]
	}
	w.ArrEnd()
}

func (w *jsonWriter) attributes(before string, attrs []attribute.KeyValue) {
	if len(attrs) == 0 {
		return
	}
	w.raw(before)
	for i := range attrs {
		w.text(`{"key":`, string(attrs[i].Key))
		switch v := &attrs[i].Value; {
		case v.Type() == attribute.STRING:
			w.text(`,"value":{"stringValue":`, v.AsString())
		case v.Type() == attribute.INT64:
			w.integer(`,"value":{"intValue":"`, v.AsInt64())
		case v.Type() == attribute.BOOL:
			w.raw(`,"value":{"boolValue":`)
			w.Bool(v.AsBool())
		case v.Type() == attribute.FLOAT64 && !math.IsNaN(v.AsFloat64()) && !math.IsInf(v.AsFloat64(), 0):
			w.raw(`,"value":{"doubleValue":`)
			w.Float64(v.AsFloat64())
		default: // Lists and maps become JSON text, as they do in Jaeger.
			w.text(`,"value":{"stringValue":`, v.String())
		}
		w.raw("}},")
	}
	w.endList()
}
