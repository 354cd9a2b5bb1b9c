package rules

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/reconciletrace/reconciletrace/model"
)

// remedy says how to get a refused call accepted, and is empty for any other.
func remedy(call *model.Call) string {
	cause := call.Notes.Failure
	switch cause.Class {
	case model.QuotaExceeded:
		return fmt.Sprintf("raise %s in ResourceQuota %q, or ask for less.", cause.Limits, cause.Name)
	case model.QuotaUnspecified:
		return fmt.Sprintf("set %s on every container, or give the namespace a LimitRange with defaults.", cause.Limits)
	case model.OutOfRange:
		return fmt.Sprintf("bring %s within the namespace's LimitRange.", cause.Limits)
	case model.PodSecurity:
		return fmt.Sprintf("give the Pod a securityContext that meets %q, or lower the namespace's pod-security.kubernetes.io/enforce label.", cause.Name)
	case model.WebhookDenied, model.PolicyDenied:
		return fmt.Sprintf("satisfy %q; the operator's log has its message.", cause.Name)
	case model.WebhookDown, model.ConversionFailed:
		return "bring the webhook's server back: check its Pods, its Service and its certificate."
	case model.NamespaceTerminating:
		return "nothing can be created in a namespace that is being deleted: skip this step there, or create the object elsewhere."
	case model.Missing:
		if call.Verb == model.Create {
			return fmt.Sprintf("create %s %q first.", cause.Kind, cause.Name)
		}
	}
	switch {
	case !call.Refused():
		return ""
	case cause.RBAC:
		return "add to the operator's Role: " + missingGrant(call) + "."
	case cause.Code == http.StatusForbidden:
		return "satisfy the admission check that refuses it (a quota, a policy or a webhook); the operator's log has its message."
	case cause.Code == http.StatusNotFound:
		return "give the CRD its status subresource (+kubebuilder:subresource:status)."
	case cause.Class == model.Immutable && call.Verb == model.Update && !call.Blind && !call.Intent.Touch(cause.Name):
		return fmt.Sprintf("the code did not change %s, so the Go type must lack it and the Update drops it: add the field to the type, or send a patch.", cause.Name)
	case cause.Class == model.Immutable:
		return "leave the field as it is, or delete and recreate the object."
	}
	return "correct what is sent; if the user's spec is to blame, set a condition and return reconcile.TerminalError."
}

func missingGrant(call *model.Call) string {
	verb, resource := cmp.Or(call.Notes.Failure.Verb, call.Verb), call.Notes.Failure.Resource
	if verb == model.Apply {
		verb = model.Patch
	}
	if call.Subresource != "" && !strings.Contains(resource, "/") {
		resource += "/" + call.Subresource
	}
	return fmt.Sprintf("{apiGroups: [%q], resources: [%q], verbs: [%q]}", call.Object.Group, resource, verb)
}
