package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var swallowedFailure = Rule{
	ID:    "swallowed-failure",
	Fault: "A write failed, the reconcile reported success, and nothing carried the change later.",
	Evidence: `The write failed, its reconcile returned no error, and no later write made the change although the
		recording went on. A conflict that is never retried belongs here. The finding says why no reconcile
		followed. It is suspected where later reconciles ran and did not try again, where only a distant timer
		is left, and where the write got no answer.`,
	Healthy: `NotFound on an object that is gone; AlreadyExists on an idempotent Create; an inner retry or a
		fallback; a conflict whose winning write wakes the controller, which then makes the change.`,
	Fix: `Return the error, so that the request is retried with backoff. Ignoring a conflict is safe only when
		another reconcile is certain: a predicate, or a kind that the controller does not watch, takes that away.`,
	check:  checkSwallowedFailure,
	causes: []string{"stuck-finalizer", "never-committed", "lost-race"},
}

// distantTimer is a RequeueAfter too long to be meant as a retry.
const distantTimer = 10 * time.Second

func checkSwallowedFailure(ix *index) (faults []*fault) {
	type attempt struct {
		request
		operation
	}
	failed := where(ix.Calls, func(c *collector.Call) bool {
		return troubled(c) && c.IsWrite() && c.Reconcile != nil && !excusable(c)
	})
	for _, attempts := range groupBy(failed, func(c *collector.Call) attempt { return attempt{requestOf(c.Reconcile), operationOf(c)} }) {
		swallowed := trailing(attempts, func(c *collector.Call) bool { return succeeded(c.Reconcile) })
		if len(swallowed) > 0 && ix.final(last(swallowed).Reconcile) && !ix.madeUpFor(last(swallowed)) {
			faults = append(faults, ix.judgeSwallowed(trailing(swallowed, func(c *collector.Call) bool { return !ix.madeUpFor(c) })))
		}
	}
	return faults
}

// excusable reports whether a failure is no loss: the object, its namespace or the operator was
// on its way out, or the write was only an Event.
func excusable(call *collector.Call) bool {
	f := notes(call).Failure
	if f.Reason == "NotFound" && call.Verb != schema.Create {
		// A CRD without the status subresource gives this answer for an object that exists.
		pass := call.Reconcile
		return call.Subresource != "status" || pass == nil || !isRequest(pass, call.Object) || leaving(pass)
	}
	return f.Reason == "Canceled" || call.Object.Kind == "Event" ||
		slices.ContainsFunc(f.Causes, func(c schema.FieldCause) bool { return c.Type == "NamespaceTerminating" })
}

// madeUpFor reports whether a failed write's change was made anyway, or lost its point.
func (ix *index) madeUpFor(failed *collector.Call) bool {
	if theirs := notes(failed).Rival.Changes; len(failed.Intent) > 0 && !slices.ContainsFunc(failed.Intent, func(c schema.Change) bool { return !sets(theirs, c) }) {
		return true
	}
	carries := func(c *collector.Call) bool {
		if troubled(c) || c.Start <= failed.Start {
			return false
		}
		whole := c.Verb == schema.Create || c.Verb == schema.Delete || c.Verb == schema.Apply || failed.Verb == schema.Create
		return whole && c.Subresource == failed.Subresource || operationOf(c) == operationOf(failed) ||
			overlap(failed.Intent, c.Intent) || overlap(failed.Intent, c.Changed()) ||
			len(failed.Intent) == 0 && failed.Verb != schema.Delete && c.Subresource == failed.Subresource
	}
	if slices.ContainsFunc(first(ix.writesAfter(failed.Object, failed.Start), lately), carries) {
		return true
	}
	// A Create that failed has no name yet where the server was to generate one.
	return failed.Object.Name == "" && slices.ContainsFunc(append(slices.Clip(first(ix.passesAfter(failed.Reconcile), nearby)), failed.Reconcile),
		func(pass *collector.Reconcile) bool {
			return slices.ContainsFunc(pass.Calls, func(c *collector.Call) bool { return c.Object.Kind == failed.Object.Kind && carries(c) })
		})
}

func (ix *index) judgeSwallowed(calls []*collector.Call) *fault {
	call := last(calls)
	confidence, sequel := ix.sequel(calls)
	if sequel == "" {
		return nil
	}
	if call.Outcome == schema.Unknown || notes(call).Failure.Reason == "NotFound" && call.Verb != schema.Create {
		confidence = Suspected
	}
	f := faultIn(confidence, calls...)
	f.citePasses(call.Reconcile)
	f.to = call.Process.End
	f.paths = call.Intent
	f.Summary = fmt.Sprintf("The %s failed with %s, the reconcile reported success, and nothing carried the change later.", method(call), failure(call))
	f.detail("Not written", listChanges(call.Intent))
	if lostVersion(call) {
		f.detail("Lost to", rivalName(notes(call).Rival)+": "+listPaths(notes(call).Rival.Changes))
	}
	f.detail("Afterwards", sequel)
	f.Fix = "return the error from Reconcile, so that the request is retried."
	if remedy := remedy(call); remedy != "" {
		f.Fix += " Then " + remedy
	}
	return f
}

// sequel says what followed the last of some swallowed failures. It is empty where the change may
// yet be made, or is no longer wanted.
func (ix *index) sequel(calls []*collector.Call) (Confidence, string) {
	call := last(calls)
	pass := call.Reconcile
	later := ix.passesAfter(pass)
	quiet := afterwards(&pass.Span)
	retried := len(groupBy(calls, func(c *collector.Call) *collector.Reconcile { return c.Reconcile }))
	switch {
	case refused(call) && retried >= again && (len(later) == 0 || leaving(later[0])):
		return Proven, fmt.Sprintf("%d reconciles met the same failure, and none returned it", retried)
	case len(later) > 0:
		next := later[0]
		overtaken := lostVersion(call) && (call.Verb == schema.Delete || len(call.Intent) == 0 ||
			notes(call).Rival.Relation == schema.Self || overlap(call.Intent, notes(call).Rival.Changes))
		rested := last(later).Result == schema.Done && afterwards(&last(later).Span) >= grace || len(later) >= again && !slices.ContainsFunc(first(later, nearby), retries)
		if overtaken || !rested || pass.Result != schema.Done && !refused(call) ||
			last(later).Gone || next.State.Generation != pass.State.Generation || next.State.Deleting != pass.State.Deleting {
			return "", ""
		}
		return Suspected, terminal.Count(len(later), "more reconcile") + " ran and did not try again"
	case pass.Result == schema.RequeueAfter:
		if pass.Next < distantTimer || quiet < grace {
			return "", ""
		}
		return Suspected, "nothing is due but a timer of " + terminal.Duration(pass.Next)
	case quiet < grace && (lostVersion(call) || changedSomething(pass) || !refused(call)):
		return "", ""
	case quiet < grace:
		return Suspected, "no reconcile is due: a write that fails makes no watch event"
	}
	why := "a write that fails makes no watch event"
	if lostVersion(call) {
		why = "the winning write queued nothing (a predicate or handler dropped its event, or the kind is not watched)"
	}
	return Proven, fmt.Sprintf("no reconcile in the next %s: %s", terminal.Duration(quiet), why)
}
