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
	// Initial counts the overdue keys that only the informer's first list, or a resync, has queued.
	// The priority queue serves those last.
	Initial int64 `attr:"rtrace.initial"`
	// Chain is what the running reconcile has read or written that is not at rest.
	Chain []Link `attr:"rtrace.waiting_on"`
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
