package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Class is the cause of a refusal, where the server stated it in one of its fixed phrases.
type Class string

// The classes, and the fields of a Failure that each fills in.
const (
	Missing              Class = "missing"               // Kind, Name
	Exists               Class = "exists"                // Kind, Name
	NotPermitted         Class = "not-permitted"         // Verb, Resource
	QuotaExceeded        Class = "quota-exceeded"        // Name, Limits
	QuotaUnspecified     Class = "quota-unspecified"     // Name, Limits
	OutOfRange           Class = "limit-range"           // Limits
	WebhookDown          Class = "webhook-down"          // Name
	WebhookDenied        Class = "webhook-denied"        // Name
	ConversionFailed     Class = "conversion-failed"     // Kind
	PolicyDenied         Class = "policy-denied"         // Name
	PodSecurity          Class = "pod-security"          // Name is the level
	NamespaceTerminating Class = "namespace-terminating" // Name
	Immutable            Class = "immutable"             // Name is the field
)

// Failure is an error without its text, which may quote values.
type Failure struct {
	Code int64 `attr:"http.response.status_code"`
	// Reason is the API's, such as "Forbidden"; for a broken call "Canceled", "Timeout" or
	// "Connection"; and "Client" where the client refused to make the request.
	Reason string       `attr:"error.type"`
	Causes []FieldCause `attr:"rtrace.causes"`
	// Resource is the plural that an RBAC rule names.
	Resource string `attr:"rtrace.resource"`
	// RBAC is true for a 403 from authorization rather than admission.
	RBAC bool `attr:"rtrace.rbac"`

	Class Class  `attr:"rtrace.cause"`
	Kind  string `attr:"rtrace.cause.kind"`
	Name  string `attr:"rtrace.cause.name"`
	// Verb is the one that was not permitted, which need not be the call's.
	Verb string `attr:"rtrace.cause.verb"`
	// Limits are the resources of a quota or a LimitRange, joined by commas.
	Limits string `attr:"rtrace.cause.limits"`
}

// FieldCause is one field's part in a Failure.
type FieldCause struct {
	Type  string `json:"type,omitempty"`
	Field string `json:"field,omitempty"`
	// Manager owns the field, in an Apply conflict.
	Manager string `json:"manager,omitempty"`
}

// Cause puts the Class into words. It is empty where there is none.
func (f Failure) Cause() string {
	switch f.Class {
	case Missing:
		return fmt.Sprintf("%s %q not found", f.Kind, f.Name)
	case Exists:
		return fmt.Sprintf("%s %q already exists", f.Kind, f.Name)
	case NotPermitted:
		return fmt.Sprintf("not permitted to %s %s", f.Verb, f.Resource)
	case QuotaExceeded:
		return fmt.Sprintf("quota %q exceeded for %s", f.Name, f.Limits)
	case QuotaUnspecified:
		return fmt.Sprintf("quota %q requires %s to be set", f.Name, f.Limits)
	case OutOfRange:
		return f.Limits + " is outside the namespace's LimitRange"
	case WebhookDown:
		return fmt.Sprintf("webhook %q unreachable", f.Name)
	case WebhookDenied:
		return fmt.Sprintf("webhook %q denied the request", f.Name)
	case ConversionFailed:
		return "the conversion webhook for " + f.Kind + " failed"
	case PolicyDenied:
		return fmt.Sprintf("admission policy %q denied the request", f.Name)
	case PodSecurity:
		return fmt.Sprintf("violates PodSecurity %q", f.Name)
	case NamespaceTerminating:
		return fmt.Sprintf("namespace %q is terminating", f.Name)
	case Immutable:
		return cmp.Or(f.Name, "a field") + " is immutable"
	}
	return ""
}

// String gives the Cause, or else the reason with the fields that the server blamed.
func (f Failure) String() string {
	if cause := f.Cause(); cause != "" {
		return cause
	}
	var blamed []string
	for _, c := range f.Causes {
		if text := strings.TrimSpace(c.Field + " " + c.Type); text != "" && !slices.Contains(blamed, text) {
			blamed = append(blamed, text)
		}
	}
	if len(blamed) == 0 {
		return f.Reason
	}
	return f.Reason + " (" + strings.Join(blamed, ", ") + ")"
}
