package source

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/otel/trace"
)

// resourceSpans reads OTLP JSON, as the specification, Jaeger's /api/v3 and Tempo spell it.
func (d *document) resourceSpans(j *jx.Decoder) error {
	first := len(d.spans)
	var resource []Attribute
	err := object(j, func(j *jx.Decoder, key []byte) error {
		switch string(key) {
		case "resource":
			return object(j, func(j *jx.Decoder, key []byte) (err error) {
				if string(key) != "attributes" {
					return j.Skip()
				}
				resource, err = d.attributeList(j, d.otlpAttribute)
				return err
			})
		case "scopeSpans", "scope_spans", "instrumentationLibrarySpans":
			return list(j, d.scopeSpans)
		}
		return j.Skip()
	})
	for i := first; i < len(d.spans); i++ {
		d.spans[i].Resource = resource
	}
	return err
}

func (d *document) scopeSpans(j *jx.Decoder) error {
	first := len(d.spans)
	var name, version []byte
	err := object(j, func(j *jx.Decoder, key []byte) error {
		switch string(key) {
		case "spans":
			return list(j, d.otlpSpan)
		case "scope", "instrumentationLibrary":
			return object(j, func(j *jx.Decoder, key []byte) (err error) {
				switch string(key) {
				case "name":
					name, err = d.scalar(j)
				case "version":
					version, err = d.scalar(j)
				default:
					err = j.Skip()
				}
				return err
			})
		}
		return j.Skip()
	})
	for i := first; i < len(d.spans); i++ {
		d.spans[i].ScopeName, d.spans[i].ScopeVersion = name, version
	}
	return err
}

func (d *document) otlpSpan(j *jx.Decoder) error {
	var s Span
	err := j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "traceId", "trace_id":
			err = d.id(j, s.TraceID[:])
		case "spanId", "span_id":
			err = d.id(j, s.ID[:])
		case "parentSpanId", "parent_span_id":
			err = d.id(j, s.Parent[:])
		case "name":
			s.Name, err = d.scalar(j)
		case "kind":
			var kind []byte
			kind, err = d.scalar(j)
			s.Kind = kindOf(kind)
		case "startTimeUnixNano", "start_time_unix_nano":
			s.Start, err = d.integer(j)
		case "endTimeUnixNano", "end_time_unix_nano":
			s.End, err = d.integer(j)
		case "attributes":
			s.Attributes, err = d.attributeList(j, d.otlpAttribute)
		case "links":
			first := len(d.links)
			err = list(j, d.otlpLink)
			s.Links = slices.Clip(d.links[first:])
		case "events":
			err = list(j, func(j *jx.Decoder) error { return d.otlpEvent(j, &s) })
		case "status":
			err = d.otlpStatus(j, &s)
		default:
			err = j.Skip()
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.add(&s)
}

// kindOf takes "3", "SPAN_KIND_CLIENT" or "client".
func kindOf(text []byte) trace.SpanKind {
	for kind := trace.SpanKindInternal; kind <= trace.SpanKindConsumer; kind++ {
		if len(text) == 1 && text[0] == '0'+byte(kind) ||
			len(text) > 1 && bytes.EqualFold(bytes.TrimPrefix(text, []byte("SPAN_KIND_")), []byte(kind.String())) {
			return kind
		}
	}
	return trace.SpanKindInternal
}

func (d *document) otlpAttribute(j *jx.Decoder, a *Attribute) error {
	return j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "key":
			a.Key, err = j.StrBytes()
			return err
		case "value":
			return object(j, func(j *jx.Decoder, key []byte) (err error) {
				switch string(key) {
				case "stringValue":
					a.Value, err = d.string(j)
					return err
				case "intValue", "int_value":
					a.Type = Int
				case "boolValue", "bool_value":
					a.Type = Bool
				case "doubleValue", "double_value":
					a.Type = Float
				}
				a.Value, err = d.scalar(j)
				return err
			})
		}
		return j.Skip()
	})
}

func (d *document) otlpLink(j *jx.Decoder) error {
	var link Link
	err := j.ObjBytes(func(j *jx.Decoder, key []byte) error {
		switch string(key) {
		case "traceId", "trace_id":
			return d.id(j, link.TraceID[:])
		case "spanId", "span_id":
			return d.id(j, link.ID[:])
		}
		return j.Skip()
	})
	if link.ID.IsValid() {
		d.links = append(d.links, link)
	}
	return err
}

func (d *document) otlpEvent(j *jx.Decoder, s *Span) error {
	var event Event
	err := j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "timeUnixNano", "time_unix_nano":
			event.Time, err = d.integer(j)
		case "name":
			event.Name, err = d.scalar(j)
		case "attributes":
			event.Attributes, err = d.attributeList(j, d.otlpAttribute)
		default:
			err = j.Skip()
		}
		return err
	})
	s.addEvent(event)
	return err
}

func (d *document) otlpStatus(j *jx.Decoder, s *Span) error {
	return object(j, func(j *jx.Decoder, key []byte) error {
		value, err := d.scalar(j)
		switch string(key) {
		case "code":
			s.Failed = string(value) == "2" || string(value) == "STATUS_CODE_ERROR"
		case "message":
			s.Message = value
		}
		return err
	})
}
