package rules

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var permanentError = rule.Rule{
	ID:    "permanent-error",
	Fault: "The same 403 or 422 comes back on each retry, while the backoff grows.",
	Evidence: `A retry cannot help where the server refuses the request itself, as forbidden, invalid or malformed. The
		rule looks for the same refusal of the same call, attempt after attempt, for longer than a burst. The finding
		gives the cause, whose rollout it holds up, and for a 403 from authorization the RBAC rule to add.`,
	Healthy: `A short burst that recovers, as while a new RoleBinding spreads; a terminal error, which is not retried.`,
	Fix: `Grant the verb ("patch" is not covered by "update", and a subresource needs its own rule), or correct the
		object. Where only the user can correct it, say so in a condition and return reconcile.TerminalError.`,
	Severity:    rule.Blocking,
	FromOutside: true,
	Check:       checkPermanentError,
	Causes:      []string{"stuck-finalizer", "never-committed", "throttled"},
}

// attempt tells apart the same operation on behalf of different owners: a Create may have no name.
type attempt struct {
	operation
	process *model.Process
	owner   string
	// key is set within a reconcile.
	key *model.Key
}

func attemptOf(call *model.Call) attempt {
	a := attempt{operation: operationOf(call), process: call.Process, owner: call.Owner}
	if call.Reconcile != nil {
		a.key = call.Key
	}
	return a
}

func isRetriedRefusal(call *model.Call) bool {
	return call.Refused() && !call.Excusable() && (call.Reconcile == nil && !call.DryRun || call.Reconcile != nil && call.Reconcile.Retries())
}

func checkPermanentError(facts *rule.Facts) (faults []*rule.Fault) {
	refusals := series.NewGrouping(series.Where(facts.Calls, isRetriedRefusal), attemptOf)
	if len(refusals.All) == 0 {
		return nil
	}
	accepted := map[attempt][]*model.Call{}
	for _, call := range facts.Calls {
		if call.Troubled() && call.Outcome != model.Unknown { // One without an answer may have got through.
			continue
		}
		named, unnamed := attemptOf(call), attemptOf(call)
		unnamed.object.Name = ""
		for _, a := range slices.Compact([]attempt{named, unnamed}) {
			if len(refusals.Of(a)) > 0 {
				accepted[a] = append(accepted[a], call)
			}
		}
	}
	for _, calls := range refusals.All {
		recovered := func(w rule.Window) rule.Answer {
			if _, answer := rule.Happened(w, accepted[attemptOf(calls[0])], func(*model.Call) bool { return true }); answer != rule.No {
				return answer
			}
			return w.Reconcile(func(r *model.Reconcile) bool { return calls[0].Reconcile != nil && !r.Retries() && !r.Gone })
		}
		calls = slices.CompactFunc(slices.Clone(calls), func(a, b *model.Call) bool { return a.Reconcile == b.Reconcile && a.Reconcile != nil })
		for _, run := range series.Split(calls, func(a, b *model.Call) bool {
			return words.Failure(a) != words.Failure(b) || recovered(facts.Between(&a.Span, &b.Span)) != rule.No
		}) {
			if after := facts.After(&run[0].Span); len(run) >= again && recovered(after) == rule.No {
				faults = append(faults, refused(run, persisted(after), recovered(facts.Ever(&series.Last(run).Span))))
			}
		}
	}
	return faults
}

func refused(run []*model.Call, confidence rule.Confidence, recovered rule.Answer) *rule.Fault {
	call := series.Last(run)
	f := rule.InCalls(confidence, run...)
	f.Cost(run[0].Start, call.End)
	f.Summary = fmt.Sprintf("%s in a row failed with %s", words.Count(len(run), words.Method(call)), words.Failure(call))
	switch {
	case recovered == rule.Yes:
		f.Summary += " before it recovered"
	case recovered == rule.Unknown:
		f.Summary += "; what followed is not in the recording"
	case call.Reconcile != nil && call.Reconcile.Next > 0:
		f.Summary += "; the backoff has grown to " + words.Duration(call.Reconcile.Next)
	}
	f.Summary += "."
	if owner := call.Rollout; owner != nil && !owner.Object.SameName(call.Object) {
		f.Detail("Holds up", owner.Object.String())
	}
	f.Detail("Not written", words.Changes(call.Intent))
	f.Fix, f.Variant = remedy(call), call.Verb+words.Failure(call)
	if cause := call.Notes.Failure; cause.Code == http.StatusForbidden && cause.Class == "" && !cause.RBAC {
		f.Variant += call.Owner + call.Object.Namespace // Admission has many causes, and this one is unknown.
	}
	return f
}
