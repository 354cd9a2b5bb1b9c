package schema

// Ending is how a convergence ended.
type Ending string

// The endings of a convergence.
const (
	Converged Ending = "converged"
	Deleted   Ending = "deleted"
	// Unsettled means that work was left at shutdown or at a cap on the trace's size.
	Unsettled Ending = "unsettled"
	// Idle means that the reconcile found nothing to do.
	Idle Ending = "idle"
)

// Convergence is the root span: one object's way from a change to rest. It starts when the first
// key was queued. If it converged it ends with the last real work, so later children may outlast it.
type Convergence struct {
	// ID is shared by the linked traces of a convergence that outgrew one. It is the first trace's id.
	ID         string `attr:"rtrace.convergence.id"`
	Controller string `attr:"rtrace.controller"`
	Object     Object
	Ending     Ending `attr:"rtrace.outcome"`
	// Continued is true where a cap ended this trace and a linked one carries on.
	Continued bool `attr:"rtrace.continued"`
	// Left says which work was left in an unsettled convergence.
	Left       string `attr:"rtrace.left"`
	Reconciles int64  `attr:"rtrace.reconciles"`
	Actions    int64  `attr:"rtrace.actions"`
	Writes     int64  `attr:"rtrace.writes"`
	Conflicts  int64  `attr:"rtrace.conflicts"`
	// External is true where the operator was watched from outside, so no reconcile was visible and
	// the calls are direct children of this span.
	External bool `attr:"rtrace.external"`
}

// SpanType implements Record.
func (*Convergence) SpanType() Type { return TypeConvergence }

// SpanName implements Record.
func (c *Convergence) SpanName() string {
	kind := c.Object.Kind
	if kind == "" {
		kind = c.Controller
	}
	if c.Ending == Idle {
		return "idle " + kind
	}
	return "converge " + kind
}
