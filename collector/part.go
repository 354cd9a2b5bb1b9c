package collector

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/source"
)

// dropped is a "dropped spans" span.
type dropped struct {
	Span
	schema.Dropped
}

// stopped is a "stop tracing" span.
type stopped struct {
	Span
	schema.Stopped
}

// part is the spans that one goroutine decoded.
type part struct {
	builder *builder
	decoder schema.Decoder
	process *Process

	roots      slab[Convergence]
	reconciles slab[Reconcile]
	calls      slab[Call]
	pending    slab[Pending]
	actions    slab[Action]
	schedules  slab[Schedule]
	stalls     slab[Stall]
	informers  slab[Informer]
	filtered   slab[Filtered]
	dropped    slab[dropped]
	stopped    slab[stopped]
	foreign    slab[Span]

	unreadable int
	why        string
}

func (p *part) add(s *source.Span) error {
	spanType := source.Find(s.Attributes, schema.TypeKey)
	if spanType == nil {
		*p.foreign.next() = spanOf(s)
		p.foreign.keep()
		return nil
	}
	if err := checkVersion(s); err != nil {
		return err
	}
	var err error
	switch schema.Type(spanType) {
	case schema.TypeConvergence:
		err = decode(p, &p.roots, s)
	case schema.TypeReconcile:
		err = decode(p, &p.reconciles, s)
	case schema.TypeCall:
		err = decode(p, &p.calls, s)
	case schema.TypePending:
		err = decode(p, &p.pending, s)
	case schema.TypeAction:
		err = decode(p, &p.actions, s)
	case schema.TypeSchedule:
		err = decode(p, &p.schedules, s)
	case schema.TypeStall:
		err = decode(p, &p.stalls, s)
	case schema.TypeInformer:
		err = decode(p, &p.informers, s)
	case schema.TypeFiltered:
		err = decode(p, &p.filtered, s)
	case schema.TypeDropped:
		err = decode(p, &p.dropped, s)
	case schema.TypeStopped:
		err = decode(p, &p.stopped, s)
	default:
		err = fmt.Errorf("unknown type %.40q", spanType)
	}
	if err != nil {
		// Half a span would pass for a whole one. A missing one shows as a gap.
		p.unreadable++
		p.why = cmp.Or(p.why, err.Error())
	}
	return nil
}

// typed is a pointer to a struct that embeds Span and a schema.Record.
type typed[T any] interface {
	*T
	span() *Span
	record() schema.Record
}

func (s *Span) span() *Span { return s }

func (c *Convergence) record() schema.Record { return &c.Convergence }
func (r *Reconcile) record() schema.Record   { return &r.Reconcile }
func (c *Call) record() schema.Record        { return &c.Call }
func (p *Pending) record() schema.Record     { return &p.Pending }
func (a *Action) record() schema.Record      { return &a.Action }
func (s *Schedule) record() schema.Record    { return &s.Schedule }
func (s *Stall) record() schema.Record       { return &s.Stall }
func (i *Informer) record() schema.Record    { return &i.Informer }
func (f *Filtered) record() schema.Record    { return &f.Filtered }
func (d *dropped) record() schema.Record     { return &d.Dropped }
func (s *stopped) record() schema.Record     { return &s.Stopped }

func decode[T any, P typed[T]](p *part, into *slab[T], s *source.Span) error {
	item := P(into.next())
	p.decoder.Begin(item.record())
	for i := range s.Attributes {
		if err := p.decoder.Set(s.Attributes[i].Key, s.Attributes[i].Value); err != nil {
			*item = *new(T)
			return err
		}
	}
	*item.span() = spanOf(s)
	item.span().Process = p.processOf(s)
	into.keep()
	return nil
}

// spanOf rounds the times down as Jaeger does, to a start and a duration in microseconds, so that
// a recording reads the same wherever it has been.
func spanOf(s *source.Span) Span {
	start := Time(time.Duration(s.Start).Truncate(time.Microsecond))
	duration := time.Duration(max(s.End, s.Start) - s.Start).Truncate(time.Microsecond)
	return Span{TraceID: s.TraceID, ID: s.ID, Parent: s.Parent, Start: start, End: start.Add(duration)}
}

func checkVersion(s *source.Span) error {
	text := source.Find(s.Resource, schema.VersionKey)
	if text == nil && string(s.ScopeName) == schema.ScopeName { // under an operator's own TracerProvider
		text = s.ScopeVersion
	}
	if len(text) == 0 {
		return nil
	}
	if version, err := strconv.Atoi(string(text)); err != nil || version > schema.Version {
		return fmt.Errorf("recorded in format %.20q, and this rtrace reads format %d; install a newer rtrace", text, schema.Version)
	}
	return nil
}

func (p *part) processOf(s *source.Span) *Process {
	id, service := source.Find(s.Attributes, schema.ProcessKey), source.Find(s.Resource, "service.name")
	if id == nil {
		id = source.Find(s.Resource, schema.ProcessKey)
	}
	if p.process == nil || p.process.ID != string(id) || p.process.Service != string(service) {
		p.process = p.builder.process(string(id), string(service))
	}
	return p.process
}
