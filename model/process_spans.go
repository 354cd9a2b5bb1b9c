package model

// Started says that a manager started, or with Elected that it began to run its controllers.
type Started struct {
	Span `attr:"-"`
	// Controllers are those that it has.
	Controllers []string `attr:"rtrace.controllers"`
	// Lease is what its replicas contend for, empty where they do not.
	Lease   string `attr:"rtrace.lease"`
	Elected bool   `attr:"rtrace.elected"`
}

// SpanType implements Record.
func (*Started) SpanType() Type { return TypeStarted }

// SpanName implements Record.
func (s *Started) SpanName() string {
	if s.Elected {
		return "start controllers"
	}
	return "start tracing"
}

// WatchFailure says that an informer cannot list or watch. The span runs from the first failure in a
// row to the latest.
type WatchFailure struct {
	Span `attr:"-"`
	// Object has only a group and a kind.
	Object  *Object
	Failure Failure
	Count   int64 `attr:"rtrace.count"`
	// Synced is true where it had listed before, so that its cache is stale rather than empty.
	Synced bool `attr:"rtrace.synced"`
	// Declared is true where a controller or an index asked for the watch, and not a read.
	Declared bool `attr:"rtrace.declared"`
	// Controllers are known to depend on it.
	Controllers []string `attr:"rtrace.controllers"`
	// Stopped is true where it had still not synced when the process shut down.
	Stopped bool `attr:"rtrace.stopped"`
}

// SpanType implements Record.
func (*WatchFailure) SpanType() Type { return TypeWatchFailure }

// SpanName implements Record.
func (w *WatchFailure) SpanName() string { return "cannot watch " + w.Object.Kind }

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
	// Error is why the manager gave up, such as a lost lease.
	Error string `attr:"rtrace.error"`
}

// SpanType implements Record.
func (*Stopped) SpanType() Type { return TypeStopped }

// SpanName implements Record.
func (*Stopped) SpanName() string { return "stop tracing" }
