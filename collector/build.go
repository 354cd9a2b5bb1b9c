package collector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/reconciletrace/reconciletrace/internal/source"
)

// builder makes a Recording of the parts that were decoded side by side.
type builder struct {
	parts []*part

	mu        sync.Mutex
	processes map[[2]string]*Process
}

func (b *builder) newPart() source.Handler {
	p := &part{builder: b}
	b.parts = append(b.parts, p)
	return p.add
}

func (b *builder) process(id, service string) *Process {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := [2]string{id, service}
	if b.processes == nil {
		b.processes = map[[2]string]*Process{}
	}
	if b.processes[key] == nil {
		b.processes[key] = &Process{ID: id, Service: service}
	}
	return b.processes[key]
}

func (b *builder) build(notes []string) *Recording {
	r := &Recording{Notes: notes}
	var steps Steps
	var roots []*Convergence
	var drops []*dropped
	var foreign []*Span

	var sorting sync.WaitGroup
	sorting.Go(func() {
		r.Reconciles = gather(b.parts, func(p *part) *slab[Reconcile] { return &p.reconciles })
		roots = gather(b.parts, func(p *part) *slab[Convergence] { return &p.roots })
	})
	r.Calls = gather(b.parts, func(p *part) *slab[Call] { return &p.calls })
	steps.Pending = gather(b.parts, func(p *part) *slab[Pending] { return &p.pending })
	steps.Actions = gather(b.parts, func(p *part) *slab[Action] { return &p.actions })
	steps.Schedules = gather(b.parts, func(p *part) *slab[Schedule] { return &p.schedules })
	r.Stalls = gather(b.parts, func(p *part) *slab[Stall] { return &p.stalls })
	r.Informers = gather(b.parts, func(p *part) *slab[Informer] { return &p.informers })
	r.Filtered = gather(b.parts, func(p *part) *slab[Filtered] { return &p.filtered })
	drops = gather(b.parts, func(p *part) *slab[dropped] { return &p.dropped })
	stops := gather(b.parts, func(p *part) *slab[stopped] { return &p.stopped })
	foreign = gather(b.parts, func(p *part) *slab[Span] { return &p.foreign })
	sorting.Wait()

	count(r, roots)
	count(r, r.Reconciles)
	count(r, r.Calls)
	count(r, steps.Pending)
	count(r, steps.Actions)
	count(r, steps.Schedules)
	count(r, r.Stalls)
	count(r, r.Informers)
	count(r, r.Filtered)
	count(r, drops)
	count(r, stops)
	r.Processes = slices.SortedFunc(maps.Values(b.processes), func(a, b *Process) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Service, b.Service))
	})
	for _, p := range r.Processes {
		stretch(&r.Start, &r.End, p.Start, p.End)
	}
	if r.Foreign = len(foreign); r.Spans == 0 {
		for _, s := range foreign {
			stretch(&r.Start, &r.End, s.Start, s.End)
		}
	}
	r.Spans += r.Foreign

	link(r, roots, steps)
	findGaps(r, drops, stops)
	b.noteUnreadable(r)
	return r
}

// count adds spans to the recording's total and to their processes' lifetimes.
func count[T any, P typed[T]](r *Recording, items []P) {
	r.Spans += len(items)
	for _, item := range items {
		s := item.span()
		stretch(&s.Process.Start, &s.Process.End, s.Start, s.End)
	}
}

// stretch widens a period, which is unset while its end is zero, to hold another.
func stretch(start, end *Time, from, to Time) {
	if *end == 0 {
		*start = from
	}
	*start, *end = min(*start, from), max(*end, to)
}

func (b *builder) noteUnreadable(r *Recording) {
	total, why := 0, ""
	for _, p := range b.parts {
		total, why = total+p.unreadable, cmp.Or(why, p.why)
	}
	if total > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("skipped spans that cannot be read: %d (%s); did a limit on the length of attributes cut them?", total, why))
	}
}
