package diagnose

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
)

var permanentError = Rule{
	ID:    "permanent-error",
	Fault: "The same 403 or 422 comes back on each retry, while the backoff grows.",
	Evidence: `One call was refused as forbidden, invalid or malformed on at least three attempts over a second, and
		never succeeded, or only after ten seconds. Five refusals in less than a second are suspected. The
		finding gives the verb, the resource and the cause, and for a 403 from authorization the RBAC rule to add.`,
	Healthy: `A short burst that recovers, as while a new RoleBinding spreads; a terminal error, which is not retried.`,
	Fix: `Grant the verb ("patch" is not covered by "update", and a subresource needs its own rule), or correct the
		object. Where only the user can correct it, say so in a condition and return reconcile.TerminalError.`,
	FromOutside: true,
	check:       checkPermanentError,
	causes:      []string{"stuck-finalizer", "never-committed", "throttled"},
}

const (
	quickRefusals = 5
	// lasting is how long refusals must go on to be proven, and outage how long to count though they ended.
	lasting = time.Second
	outage  = 10 * time.Second
)

// operation is what makes two calls attempts at the same thing.
type operation struct {
	controller, verb, subresource, site string
	object                              schema.Object
}

func operationOf(call *collector.Call) operation {
	return operation{call.Controller, call.Verb, call.Subresource, call.Site, call.Object.Named()}
}

// refused reports whether the server would give the same failure to the same request.
func refused(call *collector.Call) bool {
	switch notes(call).Failure.Code {
	case http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge:
		return true
	case http.StatusNotFound:
		return call.Subresource == "status" && !excusable(call)
	}
	return false
}

func checkPermanentError(ix *index) (faults []*fault) {
	open := map[operation][]*collector.Call{}
	var begun []operation
	for _, call := range ix.Calls {
		switch {
		case refused(call) && !excusable(call) && (call.Reconcile == nil && !call.DryRun || call.Reconcile != nil && retries(call.Reconcile)):
			op := operationOf(call)
			if len(open[op]) == 0 {
				begun = append(begun, op)
			}
			open[op] = append(open[op], call)
		case len(open) > 0 && (!troubled(call) || call.Outcome == schema.Unknown): // It may have got through.
			named := operationOf(call)
			unnamed := named
			unnamed.object.Name = "" // as a Create with generateName was refused
			for _, op := range []operation{named, unnamed} {
				if refusals := open[op]; len(refusals) > 0 {
					faults = append(faults, ix.judgeRefusals(refusals, true))
					delete(open, op)
				}
			}
		}
	}
	for _, op := range begun {
		if refusals := open[op]; len(refusals) > 0 {
			faults = append(faults, ix.judgeRefusals(refusals, ix.gotPast(last(refusals))))
			delete(open, op)
		}
	}
	return faults
}

func retries(pass *collector.Reconcile) bool {
	return pass.Result == schema.Failed || pass.Result == schema.Requeue
}

// gotPast reports whether the controller recovered from a refusal in some other way, or may have.
func (ix *index) gotPast(call *collector.Call) bool {
	if call.Reconcile == nil {
		return !wholeSince(&call.Span) || slices.ContainsFunc(first(ix.writesAfter(call.Object, call.Start), nearby), func(c *collector.Call) bool {
			return stored(c) && c.Controller == call.Controller && c.Subresource == call.Subresource
		})
	}
	return !wholeSince(&call.Span) || slices.ContainsFunc(first(ix.passesAfter(call.Reconcile), nearby), func(pass *collector.Reconcile) bool {
		return !retries(pass) && !pass.Gone
	})
}

func (ix *index) judgeRefusals(refusals []*collector.Call, recovered bool) *fault {
	call := last(refusals)
	answer := failure(call)
	refusals = trailing(refusals, func(c *collector.Call) bool { return failure(c) == answer })
	if call.Reconcile != nil {
		refusals = slices.CompactFunc(slices.Clone(refusals), func(a, b *collector.Call) bool { return a.Reconcile == b.Reconcile })
	}
	lasted := call.End.Sub(refusals[0].Start)
	confidence := Proven
	switch {
	case len(refusals) < again, recovered && lasted < outage:
		return nil
	case lasted >= lasting:
	case len(refusals) >= quickRefusals:
		confidence = Suspected
	default:
		return nil
	}
	f := faultIn(confidence, refusals...)
	f.Lost, f.variant = lasted, call.Verb+answer
	f.Summary = fmt.Sprintf("%s in a row failed with %s", terminal.Count(len(refusals), method(call)), answer)
	if recovered {
		f.Summary += " before it recovered"
	} else if call.Reconcile != nil && call.Reconcile.Next > 0 {
		f.Summary += "; the backoff has grown to " + terminal.Duration(call.Reconcile.Next)
	}
	f.Summary += "."
	f.detail("Not written", listChanges(call.Intent))
	f.Fix = remedy(call)
	return f
}

// remedy says how to get a refused call accepted, and is empty for any other.
func remedy(call *collector.Call) string {
	cause := notes(call).Failure
	switch {
	case !refused(call):
		return ""
	case cause.RBAC:
		verb, resource := call.Verb, cause.Resource
		if verb == schema.Apply {
			verb = schema.Patch
		}
		if call.Subresource != "" && !strings.Contains(resource, "/") {
			resource += "/" + call.Subresource
		}
		return fmt.Sprintf("add to the operator's Role: {apiGroups: [%q], resources: [%q], verbs: [%q]}.", call.Object.Group, resource, verb)
	case cause.Code == http.StatusForbidden:
		return "satisfy the admission check that refuses it (a quota, a policy or a webhook); the operator's log has its message."
	case cause.Code == http.StatusNotFound:
		return "give the CRD its status subresource (+kubebuilder:subresource:status)."
	}
	return "correct what is sent, or recreate the object if the field is immutable; if the user's spec is to blame, set a condition and return reconcile.TerminalError."
}
