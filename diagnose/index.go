package diagnose

import (
	"slices"
	"sort"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// index is a recording arranged the two ways that rules read it: by object written, and by request
// reconciled. Every series in it is in order of start.
type index struct {
	*collector.Recording
	// histories are the writes to each named object, across processes, without dry runs.
	histories grouping[*collector.Call, schema.Object]
	// requests are the reconciles of each request, without those that a shutdown cut short.
	requests grouping[*collector.Reconcile, request]
	// requestsFor gives the requests that name each object. Few recordings need it.
	requestsFor func() map[schema.Object][][]*collector.Reconcile
}

// request is a key in one controller's queue, in one run of the operator.
type request struct {
	process                     *collector.Process
	controller, namespace, name string
}

func requestOf(pass *collector.Reconcile) request {
	return request{pass.Process, pass.Controller, pass.Object.Namespace, pass.Object.Name}
}

func newIndex(recording *collector.Recording) *index {
	ix := &index{Recording: recording}
	var building sync.WaitGroup
	building.Go(func() {
		ix.histories = newGrouping(where(recording.Calls, isWrite), func(c *collector.Call) schema.Object { return c.Object.Named() })
	})
	ix.requests = newGrouping(where(recording.Reconciles, func(p *collector.Reconcile) bool { return !shutDown(p) }), requestOf)
	ix.requestsFor = sync.OnceValue(func() map[schema.Object][][]*collector.Reconcile {
		byObject := map[schema.Object][][]*collector.Reconcile{}
		for _, passes := range ix.requests.all {
			object := last(passes).Object.Named()
			byObject[object] = append(byObject[object], passes)
		}
		return byObject
	})
	building.Wait()
	return ix
}

// passesAfter gives the later reconciles of the same request. pass may be nil.
func (ix *index) passesAfter(pass *collector.Reconcile) []*collector.Reconcile {
	if pass == nil {
		return nil
	}
	passes := ix.requests.of(requestOf(pass))
	return passes[sort.Search(len(passes), func(i int) bool { return passes[i].Start > pass.Start }):]
}

// writesAfter gives the writes to an object that started after a moment.
func (ix *index) writesAfter(object schema.Object, moment collector.Time) []*collector.Call {
	writes := ix.histories.of(object.Named())
	return writes[sort.Search(len(writes), func(i int) bool { return writes[i].Start > moment }):]
}

// writesBefore gives the writes to an object that started before a moment.
func (ix *index) writesBefore(object schema.Object, moment collector.Time) []*collector.Call {
	writes := ix.histories.of(object.Named())
	return writes[:len(writes)-len(ix.writesAfter(object, moment-1))]
}

// write finds the span of a recent write to an object, or gives nil.
func (ix *index) write(object schema.Object, cause *schema.Cause, before collector.Time) *collector.Call {
	id, _ := trace.SpanIDFromHex(cause.SpanID) // a bad id matches no span
	writes := ix.writesBefore(object, before)
	for _, write := range slices.Backward(writes[max(0, len(writes)-nearby):]) {
		if write.ID == id {
			return write
		}
	}
	return nil
}

// final reports whether what a reconcile and its successors left undone stayed so: no span is
// missing since, and no later run of the operator took the object up.
func (ix *index) final(pass *collector.Reconcile) bool {
	if len(ix.Processes) > 1 && slices.ContainsFunc(ix.requestsFor()[pass.Object.Named()], func(passes []*collector.Reconcile) bool {
		later := last(passes)
		return later.Process != pass.Process && later.Controller == pass.Controller && later.Start > pass.Start && sameObject(later.Object, pass.Object)
	}) {
		return false
	}
	// A reconcile with too many calls records only the first, and those that fail.
	overfull := func(p *collector.Reconcile) bool { return p.Omitted > 0 }
	return wholeSince(&pass.Span) && !overfull(pass) && !slices.ContainsFunc(first(ix.passesAfter(pass), nearby), overfull)
}

// wholeSince reports whether the recording holds all that a span's process did from that span on.
func wholeSince(span *collector.Span) bool { return span.Process.Whole(span.Start, span.Process.End) }
