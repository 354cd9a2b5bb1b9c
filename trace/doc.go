// Package trace has the three calls with which a reconciler can say what it is doing, and the
// exporter behind the tracing flags.
//
// The calls are optional: an operator that makes none still gets every reconcile and request
// traced. They sharpen a diagnosis where work happens outside the API server:
//
//   - [Pending] says that something is not yet as desired.
//   - [Action] runs a side effect, such as a call to an agent; [Inject] lets the agent join the trace.
//   - [Schedule] says how a write was decided on, or why it is held back.
//
// They take the context that the reconciler was given. With tracing off they allocate nothing.
//
// Within a traced reconcile, the logger in the context carries traceID and spanID.
package trace
