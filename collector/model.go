package collector

import (
	"sort"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// Recording is every span of some sources, without duplicates. Each slice is in order of start.
// Slices share memory, so copy one before sorting or changing it.
type Recording struct {
	// Spans counts all distinct spans; Foreign counts those that other software wrote.
	Spans, Foreign int
	Start, End     Time

	Processes    []*Process
	Convergences []*Convergence
	Reconciles   []*Reconcile
	Calls        []*Call
	Stalls       []*Stall
	Informers    []*Informer
	Filtered     []*Filtered

	// Notes say what the reader skipped, a sentence each.
	Notes []string
}

// Time is nanoseconds since the Unix epoch: a third of the size of a time.Time. A span's times
// are whole microseconds, which is all that Jaeger keeps.
type Time int64

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// UTC converts t.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// Process is one run of one operator.
type Process struct {
	ID, Service string
	Start, End  Time
	// External is true where the operator was recorded from outside, with no reconcile spans.
	External bool
	// Dropped counts the spans that the exporter reported lost.
	Dropped int64
	// Gaps are the periods in which spans are known to be missing, in order and apart. Where
	// the recording begins after the process did, the first is from zero.
	Gaps []Gap
}

// Gap is a period in which spans were dropped or sampled away.
type Gap struct {
	From, To Time
	// Reconciles and Children count the missing reconcile spans and call or step spans, where known.
	Reconciles, Children int64
}

// Whole reports whether no span of p is known to be missing between from and to.
func (p *Process) Whole(from, to Time) bool {
	next := sort.Search(len(p.Gaps), func(i int) bool { return p.Gaps[i].To >= from })
	return next == len(p.Gaps) || p.Gaps[next].From > to
}

// Span is what every span has.
type Span struct {
	TraceID    trace.TraceID
	ID, Parent trace.SpanID
	Start, End Time
	Process    *Process
}

// Duration is the span's length.
func (s *Span) Duration() time.Duration { return s.End.Sub(s.Start) }

// Convergence is one object's way from a change to rest. The linked traces of a long one are merged:
// Span is the first root stretched to the last one's end, and the counts are summed.
type Convergence struct {
	Span
	schema.Convergence
	// Rootless is true where the last root span is missing, as after a crash. The fields then come
	// from the children, and Ending is Unsettled unless they did nothing.
	Rootless bool
	Passes   []*Reconcile
	// Calls are those of all Passes, or the root's own in a recording made from outside.
	Calls []*Call
}

// Reconcile is one call of a reconciler, with the spans under it.
type Reconcile struct {
	Span
	schema.Reconcile
	Convergence *Convergence
	Calls       []*Call
	// Steps is nil where the reconcile made no step call.
	Steps *Steps
}

// Steps are a reconcile's step spans.
type Steps struct {
	Pending   []*Pending
	Actions   []*Action
	Schedules []*Schedule
}

// Call is one request to the API server.
type Call struct {
	Span
	schema.Call
	// Reconcile is nil outside a reconcile, and where its span is missing.
	Reconcile *Reconcile
	// Convergence is nil where the call belongs to none.
	Convergence *Convergence
}

// Pending is a "detect pending" span.
type Pending struct {
	Span
	schema.Pending
}

// Action is an "action" span.
type Action struct {
	Span
	schema.Action
}

// Schedule is a "schedule write" span.
type Schedule struct {
	Span
	schema.Schedule
}

// Stall is a "stalled" span.
type Stall struct {
	Span
	schema.Stall
	// Reconcile is the overdue one, nil for a queued key and where it never ended.
	Reconcile *Reconcile
}

// Informer is a "start informer" span.
type Informer struct {
	Span
	schema.Informer
}

// Filtered is a "filtered" span.
type Filtered struct {
	Span
	schema.Filtered
}
