package model

import "time"

// Condition is how one object stands. It is empty for one that is at rest.
type Condition string

// The conditions of an object that is not at rest.
const (
	// Waiting is on its way, however slowly.
	Waiting Condition = "waiting"
	// Running is a piece of work, such as a Job, that takes as long as it takes.
	Running Condition = "running"
	// Unattended has been looked at by no controller or kubelet, as in an envtest suite.
	Unattended Condition = "unattended"
	// Failing may yet recover, and Broken has failed for good.
	Failing Condition = "failing"
	Broken  Condition = "failed"
	// Absent was looked for and not found, and a write to one that is Denied failed.
	Absent Condition = "missing"
	Denied Condition = "refused"
	// Cleared held up the last reconcile, and no longer would.
	Cleared Condition = "cleared"
)

// IsFailure reports whether waiting alone is unlikely to help.
func (c Condition) IsFailure() bool { return c == Failing || c == Broken || c == Absent || c == Denied }

// Link is one object on the way from a rollout down to what holds it up.
type Link struct {
	Object    *Object   `json:"object"`
	Condition Condition `json:"condition"`
	Reason    string    `json:"reason"`
	// Opaque is true where the object has Pods that the recorder cannot see.
	Opaque bool `json:"opaque,omitempty"`
	// Refusal is true where Reason is that of a write to the object.
	Refusal bool `json:"refusal,omitempty"`
}

// Next is what is due for a key. It is empty where that is unknown, as from outside.
type Next string

// What may be due.
const (
	NextNothing Next = "nothing"
	NextTimer   Next = "timer"
	NextRetry   Next = "retry"
	NextQueued  Next = "queued"
	NextRunning Next = "running"
)

// Standing is where an unfinished rollout stands at one moment.
type Standing struct {
	// Condition and Reason are its own object's, where that status counts.
	Condition Condition `attr:"rtrace.condition"`
	Reason    string    `attr:"rtrace.reason"`
	// Finalizer is one of this operator's that holds up the object's deletion.
	Finalizer string `attr:"rtrace.finalizer"`
	// Chain runs from below the object down to what holds it up.
	Chain []Link `attr:"rtrace.waiting_on"`
	// Failed is true where the rollout cannot finish without a change.
	Failed bool `attr:"rtrace.failed"`
	// Failing is how long the object or its chain has shown a failure, and Still how long nothing has moved.
	Failing time.Duration `attr:"rtrace.failing_ns"`
	Still   time.Duration `attr:"rtrace.still_ns"`

	// Next is what will run the key again, after Due.
	Next Next          `attr:"rtrace.next"`
	Due  time.Duration `attr:"rtrace.next_ns"`
	// Wakes is what becomes of a change to the chain, empty where that is unknown.
	Wakes Delivery `attr:"rtrace.wakes"`
	// Watched is the first kind in the chain that the controller watches.
	Watched string `attr:"rtrace.watched"`
	// Seq is that of the key's latest reconcile.
	Seq int64 `attr:"rtrace.seq"`
}

// Blocker gives the end of the chain. Its Object is nil where there is no chain.
func (s *Standing) Blocker() Link {
	if len(s.Chain) == 0 {
		return Link{}
	}
	return s.Chain[len(s.Chain)-1]
}

// Report tells of a rollout while it is unfinished, since its root span comes only at its end. In a
// Recording, a root span that ends unfinished gives one too.
type Report struct {
	Span       `attr:"-"`
	FirstTrace string `attr:"rtrace.convergence.id"`
	Controller string `attr:"rtrace.controller"`
	Object     *Object
	Generation int64 `attr:"rtrace.generation"`
	// Age is the time since the rollout began.
	Age time.Duration `attr:"rtrace.age_ns"`
	// Left is empty only in a running operator's answer, for a rollout that has just come to rest.
	Left     Left `attr:"rtrace.left"`
	External bool `attr:"rtrace.external"`
	Standing *Standing

	// Stopped is true where the process shut down at this moment.
	Stopped bool     `attr:"-"`
	Rollout *Rollout `attr:"-"`
}

// SpanType implements Record.
func (*Report) SpanType() Type { return TypeReport }

// SpanName implements Record.
func (r *Report) SpanName() string { return "unfinished " + kindOr(r.Object, r.Controller) }

// Wait is a rollout's wait on one object. Chain is how it last stood, from that object down.
type Wait struct {
	Span   `attr:"-"`
	Object *Object
	Reason string `attr:"rtrace.reason"`
	Chain  []Link `attr:"rtrace.waiting_on"`
}

// SpanType implements Record.
func (*Wait) SpanType() Type { return TypeWait }

// SpanName implements Record.
func (w *Wait) SpanName() string { return "wait " + w.Object.Kind }

func kindOr(object *Object, controller string) string {
	if object != nil && object.Kind != "" {
		return object.Kind
	}
	return controller
}
