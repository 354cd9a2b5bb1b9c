// Package reconcilers is the reference operator: a small database operator that shows how to use
// ReconcileTrace, and that can replay five faults which real operators have had.
//
// NewManager has the one line that an operator changes. The optional step calls are in pods.go
// (trace.Pending, trace.Schedule) and in package agent (trace.Action, trace.Inject). Every write
// is in commit.go, and every decision is a pure function in internal/plan.
package reconcilers
