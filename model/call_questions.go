package model

import (
	"net/http"
	"slices"
	"strings"
)

// IsWrite reports whether the call asked for a change.
func (c *Call) IsWrite() bool { return c.Verb != Get && c.Verb != List }

// Failed reports whether the call returned an error.
func (c *Call) Failed() bool {
	return c.Outcome == Conflict || c.Outcome == Rejected || c.Outcome == Unknown
}

// Harmless reports whether a failure left the world as the caller wanted it, or told it so: a
// missing object on a read or a delete, or an existing one on a create.
func (c *Call) Harmless() bool {
	if !c.Failed() {
		return false
	}
	switch c.Notes.Failure.Reason {
	case "NotFound":
		return c.Verb == Get || c.Verb == Delete
	case "AlreadyExists":
		return c.Verb == Create
	}
	return false
}

// Troubled reports whether the call failed in a way that matters.
func (c *Call) Troubled() bool { return c.Failed() && !c.Harmless() && !c.DryRun }

// Excusable reports whether a failure is no loss: the object, its namespace or the operator was
// on its way out, or the write was only an Event.
func (c *Call) Excusable() bool {
	f := c.Notes.Failure
	if f.Reason == "NotFound" && c.Verb != Create {
		// A CRD without the status subresource gives this answer for an object that exists.
		r := c.Reconcile
		return c.Subresource != "status" || r == nil || !r.IsAbout(c.Object) || r.Leaving()
	}
	return f.Reason == "Canceled" || c.Object.Kind == "Event" ||
		slices.ContainsFunc(f.Causes, func(cause FieldCause) bool { return cause.Type == "NamespaceTerminating" })
}

// Refused reports whether the server would give the same failure to the same request.
func (c *Call) Refused() bool {
	switch c.Notes.Failure.Code {
	case http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge:
		return true
	case http.StatusNotFound:
		return c.Subresource == "status" && !c.Excusable()
	}
	return false
}

// OwnershipConflicts are the fields over which an Apply was refused.
func (c *Call) OwnershipConflicts() (fields []FieldCause) {
	for _, cause := range c.Notes.Failure.Causes {
		if c.Outcome == Conflict && (cause.Manager != "" || cause.Type == "FieldManagerConflict") {
			fields = append(fields, cause)
		}
	}
	return fields
}

// LostVersion reports whether a write got a 409 over its resourceVersion.
func (c *Call) LostVersion() bool { return c.Outcome == Conflict && len(c.OwnershipConflicts()) == 0 }

// Landed reports whether a write changed the cluster. An Event only tells of a change.
func (c *Call) Landed() bool {
	if !c.IsWrite() || c.DryRun || c.Object.Kind == "Event" {
		return false
	}
	return c.Outcome == Applied || c.Outcome == Discarded && (c.Verb == Create || len(c.Effect()) > 0)
}

// Changed is the response against the version before it. It holds what the server added, and may
// hold what others wrote meanwhile; see Effect.
func (c *Call) Changed() Changes {
	if c.AsIntended {
		return c.Intent
	}
	return c.Stored
}

// Effect is what the write asked for and got.
func (c *Call) Effect() Changes {
	if c.AsIntended || c.Blind && len(c.Intent) == 0 || c.Intent.Truncated() {
		return c.Changed()
	}
	var effect Changes
	for _, change := range c.Stored {
		// A built-in kind, whose group has no dot, takes its status only through the subresource.
		if c.Subresource == "" && Under(change.Path, "status") && !strings.Contains(c.Object.Group, ".") {
			continue
		}
		// An Apply removes a field by leaving it out, and a write from a stale copy puts back what it read.
		omitted := c.Verb == Apply && change.Op == Remove && change.Manager == c.Manager
		if omitted || c.Intent.Touch(change.Path) || c.Notes.Rival.Changes.Touch(change.Path) {
			effect = append(effect, change)
		}
	}
	return effect
}
