package source

import (
	"errors"
	"math"
	"slices"

	"github.com/go-faster/jx"
)

// jaegerSpan reads a span as Jaeger's UI downloads it.
func (d *document) jaegerSpan(j *jx.Decoder) error {
	var s Span
	var duration int64
	var parents []Link
	err := j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "traceID":
			err = d.id(j, s.TraceID[:])
		case "spanID":
			err = d.id(j, s.ID[:])
		case "parentSpanID":
			err = d.id(j, s.Parent[:])
		case "operationName":
			s.Name, err = d.scalar(j)
		case "startTime":
			s.Start, err = d.microseconds(j)
		case "duration":
			duration, err = d.microseconds(j)
		case "tags":
			s.Attributes, err = d.attributeList(j, d.jaegerTag)
		case "references":
			parents, s.Links, err = d.jaegerReferences(j)
		case "logs":
			err = list(j, func(j *jx.Decoder) error { return d.jaegerLog(j, &s) })
		case "processID":
			s.process, err = d.scalar(j)
		case "process":
			s.Resource, err = d.jaegerProcess(j)
		default:
			err = j.Skip()
		}
		return err
	})
	if err != nil {
		return err
	}
	s.End = s.Start + duration
	for _, parent := range parents {
		if !s.Parent.IsValid() && parent.TraceID == s.TraceID {
			s.Parent = parent.ID
		} else if parent.ID != s.Parent {
			s.Links = append(s.Links, parent)
		}
	}
	s.liftTags()
	return d.add(&s)
}

func (d *document) microseconds(j *jx.Decoder) (int64, error) {
	n, err := d.integer(j)
	if n > math.MaxInt64/2/1000 {
		return 0, errors.New("a time is too large to be microseconds")
	}
	return n * 1000, err
}

// liftTags moves to their fields what Jaeger keeps among the tags.
func (s *Span) liftTags() {
	s.Kind = kindOf(nil)
	s.Attributes = slices.DeleteFunc(s.Attributes, func(a Attribute) bool {
		switch string(a.Key) {
		case "span.kind":
			s.Kind = kindOf(a.Value)
		case "error":
			s.Failed = string(a.Value) == "true"
		case "otel.status_description":
			s.Message = a.Value
		case "otel.scope.name", "otel.library.name":
			s.ScopeName = a.Value
		case "otel.scope.version", "otel.library.version":
			s.ScopeVersion = a.Value
		case "otel.status_code", "internal.span.format":
		default:
			return false
		}
		return true
	})
}

func (d *document) jaegerTag(j *jx.Decoder, a *Attribute) error {
	return j.ObjBytes(func(j *jx.Decoder, key []byte) error {
		text, err := d.scalar(j)
		switch string(key) {
		case "key":
			a.Key = text
		case "value":
			a.Value = text
		case "type":
			a.Type = jaegerTypes[string(text)]
		}
		return err
	})
}

var jaegerTypes = map[string]Type{"bool": Bool, "int64": Int, "float64": Float}

func (d *document) jaegerReferences(j *jx.Decoder) (parents, links []Link, err error) {
	err = list(j, func(j *jx.Decoder) error {
		var to Link
		var relation []byte
		err := j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
			switch string(key) {
			case "refType":
				relation, err = d.scalar(j)
			case "traceID":
				err = d.id(j, to.TraceID[:])
			case "spanID":
				err = d.id(j, to.ID[:])
			default:
				err = j.Skip()
			}
			return err
		})
		switch {
		case !to.ID.IsValid():
		case string(relation) == "CHILD_OF":
			parents = append(parents, to)
		default:
			links = append(links, to)
		}
		return err
	})
	return parents, links, err
}

func (d *document) jaegerLog(j *jx.Decoder, s *Span) error {
	var event Event
	err := j.ObjBytes(func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "timestamp":
			event.Time, err = d.microseconds(j)
		case "fields":
			event.Attributes, err = d.attributeList(j, d.jaegerTag)
		default:
			err = j.Skip()
		}
		return err
	})
	event.Name = Find(event.Attributes, "event")
	event.Attributes = slices.DeleteFunc(event.Attributes, func(a Attribute) bool { return string(a.Key) == "event" })
	s.addEvent(event)
	return err
}

func (d *document) jaegerProcesses(j *jx.Decoder) (map[string][]Attribute, error) {
	if j.Next() != jx.Object {
		return nil, j.Skip()
	}
	processes := map[string][]Attribute{}
	return processes, j.Obj(func(j *jx.Decoder, id string) (err error) {
		processes[id], err = d.jaegerProcess(j)
		return err
	})
}

func (d *document) jaegerProcess(j *jx.Decoder) ([]Attribute, error) {
	var service []byte
	var tags []Attribute
	err := object(j, func(j *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "serviceName":
			service, err = d.scalar(j)
		case "tags":
			tags, err = d.attributeList(j, d.jaegerTag)
		default:
			err = j.Skip()
		}
		return err
	})
	if service != nil {
		tags = append(tags, Attribute{Key: []byte("service.name"), Value: service})
	}
	return tags, err
}
