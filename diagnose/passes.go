package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

const (
	// grace is how long a recording must go on before the lack of a reconcile means anything.
	grace = 250 * time.Millisecond
	// again is how many times make "again and again".
	again = 3
	// nearby and lately bound a search among the neighbours of a span, which keeps the rules linear.
	nearby = 32
	lately = 256
)

func first[T any](series []T, n int) []T { return series[:min(n, len(series))] }

// afterwards is how long the recording of a span's process goes on after it.
func afterwards(span *collector.Span) time.Duration { return span.Process.End.Sub(span.End) }

func succeeded(pass *collector.Reconcile) bool {
	return pass.Result == schema.Done || pass.Result == schema.RequeueAfter
}

// shutDown reports whether a reconcile failed only because the operator was stopping.
func shutDown(pass *collector.Reconcile) bool {
	return pass.Error != "" && afterwards(&pass.Span) < lasting && strings.Contains(strings.ToLower(pass.Error), "canceled")
}

func leaving(pass *collector.Reconcile) bool { return pass.Gone || pass.State.Deleting }

// troubled reports whether a call failed in a way that matters.
func troubled(call *collector.Call) bool { return call.Failed() && !call.Harmless() && !call.DryRun }

func changedSomething(pass *collector.Reconcile) bool {
	for range effects(pass) {
		return true
	}
	return false
}

// isRequest reports whether an object is the one that a reconcile was asked about.
func isRequest(pass *collector.Reconcile, o schema.Object) bool {
	return o.Name == pass.Object.Name && o.Namespace == pass.Object.Namespace && (o.Kind == pass.Object.Kind || pass.Object.Kind == "")
}

func triggeredBy(pass *collector.Reconcile, whys ...schema.Why) bool {
	return slices.ContainsFunc(pass.Triggers, func(t schema.Trigger) bool { return slices.Contains(whys, t.Why) })
}

// onTimer reports whether nothing but the passing of time started a reconcile.
func onTimer(pass *collector.Reconcile) bool {
	return len(pass.Triggers) > 0 && !slices.ContainsFunc(pass.Triggers, func(t schema.Trigger) bool {
		return t.Why != schema.Timer && t.Why != schema.Resync
	})
}

func byOwnWrite(t schema.Trigger) bool { return t.Cause != nil }

func byOutsider(t schema.Trigger) bool {
	return t.Cause == nil && t.Why != schema.Retry && t.Why != schema.Timer && t.Why != schema.Resync
}

func missedOwnWrite(pass *collector.Reconcile, object schema.Object) bool {
	return slices.ContainsFunc(passNotes(pass).Missed, func(m schema.Missed) bool { return m.Object.Named() == object.Named() })
}

// trailing gives the longest end of a series whose members all qualify.
func trailing[T any](series []T, qualifies func(T) bool) []T {
	i := len(series)
	for i > 0 && qualifies(series[i-1]) {
		i--
	}
	return series[i:]
}

// outcomes tells how a series of reconciles ended: "3 reconciles in 2s; the last returned …".
func outcomes(passes []*collector.Reconcile) string {
	return fmt.Sprintf("%s in %s; the last %s", terminal.Count(len(passes), "reconcile"),
		terminal.Duration(last(passes).End.Sub(passes[0].Start)), result(last(passes)))
}

// result completes "the reconcile …".
func result(pass *collector.Reconcile) string {
	switch pass.Result {
	case schema.Done:
		return "returned success"
	case schema.RequeueAfter:
		return "asked to run again in " + terminal.Duration(pass.Next)
	case schema.Requeue:
		return "asked for a retry"
	case schema.Terminal:
		return "failed for good: " + pass.Error
	case schema.Panicked:
		return "panicked: " + pass.Error
	}
	return "failed: " + pass.Error
}
