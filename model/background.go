package model

import "time"

// Stall says that work is overdue, while it is still stuck. The span runs from the start of the
// wait to the moment of the report, and is repeated at twice the age.
type Stall struct {
	Span       `attr:"-"`
	Controller string `attr:"rtrace.controller"`
	Object     *Object
	// Queued is true for a key that waits for a worker, false for a reconcile that runs.
	Queued bool `attr:"rtrace.queued"`
	// Seq is the running reconcile's, whose own span may never come. That span is this one's parent.
	Seq int64 `attr:"rtrace.seq"`
	// In is the call or action in flight, such as "cached get Secret", "update Pod" or
	// "action reconfigure". It is empty where the reconciler is in its own code.
	In   string `attr:"rtrace.in"`
	Site string `attr:"rtrace.site" intern:""`
	// Cause is why a cached read cannot finish, such as "Forbidden" from its informer's list.
	Cause string `attr:"error.type"`
	// Waiting counts the ready keys, and Holders are the reconciles that occupy the workers.
	Waiting int64    `attr:"rtrace.waiting"`
	Holders []Holder `attr:"rtrace.holders"`
	// Finished counts the controller's reconciles that ended during the wait.
	Finished int64 `attr:"rtrace.finished"`
	// Stopped is true where the work was still overdue when the process shut down.
	Stopped bool `attr:"rtrace.stopped"`

	// Reconcile is the overdue one, nil for a queued key and where it never ended.
	Reconcile *Reconcile `attr:"-"`
}

// Holder is a running reconcile.
type Holder struct {
	Object *Object       `json:"object"`
	For    time.Duration `json:"forNs"`
	In     string        `json:"in,omitempty"`
}

// SpanType implements Record.
func (*Stall) SpanType() Type { return TypeStall }

// SpanName implements Record.
func (s *Stall) SpanName() string { return "stalled " + s.Controller }

// Informer is a watch that a cached read started. The span lasts as long as that read, and is a
// child of its reconcile.
type Informer struct {
	Span       `attr:"-"`
	Controller string `attr:"rtrace.controller"`
	// Object is what the read asked for.
	Object *Object
	// Declared is true where a controller or an index asked for the same watch.
	Declared bool `attr:"rtrace.declared"`
	// MetadataOnly is true where the informer holds no more than metadata.
	MetadataOnly bool   `attr:"rtrace.metadata_only"`
	Objects      int64  `attr:"rtrace.objects"`
	Site         string `attr:"rtrace.site" intern:""`
}

// SpanType implements Record.
func (*Informer) SpanType() Type { return TypeInformer }

// SpanName implements Record.
func (i *Informer) SpanName() string { return "start informer " + i.Object.Kind }

// Filtered is another writer's latest change to an object that a controller watches and that
// queued nothing. These spans are folded and rate-limited, so a missing one proves nothing.
type Filtered struct {
	Span       `attr:"-"`
	Controller string `attr:"rtrace.controller"`
	Object     *Object
	Why        Why    `attr:"rtrace.event"`
	Version    string `attr:"rtrace.version"`
	// Count is how many events the span stands for.
	Count   int64   `attr:"rtrace.count"`
	Changes Changes `attr:"rtrace.changes"`
}

// SpanType implements Record.
func (*Filtered) SpanType() Type { return TypeFiltered }

// SpanName implements Record.
func (f *Filtered) SpanName() string { return "filtered " + f.Object.Kind }

// Dropped says that the exporter lost spans.
type Dropped struct {
	Span `attr:"-"`
	// Total counts them since the process started.
	Total int64 `attr:"rtrace.dropped"`
}

// SpanType implements Record.
func (*Dropped) SpanType() Type { return TypeDropped }

// SpanName implements Record.
func (*Dropped) SpanName() string { return "dropped spans" }

// Stopped is the last span of a process that shut down in good order. It shows how long the
// operator ran on after its last work.
type Stopped struct {
	Span `attr:"-"`
	// Reconciles and Calls are the last Seq of each, so that a reader sees the last ones missing.
	Reconciles int64 `attr:"rtrace.reconciles"`
	Calls      int64 `attr:"rtrace.calls"`
	// Latest holds the Seq of the last reconcile of each of the keys that ran most lately.
	Latest []int64 `attr:"rtrace.latest"`
}

// SpanType implements Record.
func (*Stopped) SpanType() Type { return TypeStopped }

// SpanName implements Record.
func (*Stopped) SpanName() string { return "stop tracing" }
