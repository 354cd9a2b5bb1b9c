package model

import (
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
)

// Op is what happened at a path.
type Op string

// The kinds of change.
const (
	Add     Op = "add"
	Remove  Op = "remove"
	Replace Op = "replace"
	// Reorder means that the list at the path holds its common entries in another order.
	Reorder Op = "reorder"
	// Truncated ends a list of changes that was cut short. Its path is empty.
	Truncated Op = "truncated"
)

// Change is one difference between two versions of an object.
//
// Paths read like this:
//
//	spec.replicas
//	metadata.annotations["config-hash"]
//	metadata.finalizers["example.com/cleanup"]
//	metadata.ownerReferences[uid=5f0c…]
//	status.conditions[type=Ready].status
//	spec.containers[name=db].args[2]
//
// An added or removed list entry is one change at the entry. Any other added or removed subtree is
// listed leaf by leaf, so that a path is the same whether or not its parent existed.
// metadata.resourceVersion, generation and managedFields are never listed.
type Change struct {
	Path string `json:"path" intern:""`
	Op   Op     `json:"op"`
	// Old and New are a JSON literal where the value may be recorded, otherwise "#" and a keyed
	// fingerprint. They are empty where the path is absent.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Manager owns the field after the change; for a removal, it owned the field before. It is
	// empty where managedFields do not say, and on our own additions and replacements.
	Manager string `json:"manager,omitempty"`
}

// Under reports whether path is root or lies below it.
func Under(path, root string) bool { return fieldpath.Under(path, root) }

// Values are mostly fingerprints, so only the end of its name tells that a field holds the time.
var (
	clockEndings = []string{"Time", "-time", "_time", ".time", "/time", `"time`, "imestamp", "eartbeat", "At", "-at", "_at"}
	// These count after "last", as in lastSeen and last-reconciled.
	clockEvents = []string{"seen", "sync", "synced", "checked", "reconcile", "reconciled", "update", "updated"}
)

// IsClock reports whether the field holds a time, to judge by its name.
func (c Change) IsClock() bool {
	name := strings.TrimSuffix(c.Path, `"]`)
	if slices.ContainsFunc(clockEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return true
	}
	at := strings.LastIndex(name, "last")
	return at >= 0 && slices.Contains(clockEvents, strings.ToLower(strings.TrimLeft(name[at+len("last"):], "-_")))
}

// Changes are the differences between two versions.
type Changes []Change

// Touch reports whether any change is at, above or below path.
func (cs Changes) Touch(path string) bool {
	return path != "" && slices.ContainsFunc(cs, func(c Change) bool { return c.Path != "" && (Under(c.Path, path) || Under(path, c.Path)) })
}

// Overlap reports whether the two have a field in common.
func (cs Changes) Overlap(others Changes) bool {
	return slices.ContainsFunc(cs, func(c Change) bool { return others.Touch(c.Path) })
}

// Set reports whether any change gives the same path the same value as c.
func (cs Changes) Set(c Change) bool {
	return slices.ContainsFunc(cs, func(other Change) bool { return other.Path == c.Path && other.New == c.New })
}

// AllUnder reports whether there are changes, and each is under one of the roots.
func (cs Changes) AllUnder(roots ...string) bool {
	return len(cs) > 0 && !slices.ContainsFunc(cs, func(c Change) bool {
		return !slices.ContainsFunc(roots, func(root string) bool { return Under(c.Path, root) })
	})
}

// OnlyClocks reports whether there are changes, and each is of a time.
func (cs Changes) OnlyClocks() bool {
	return len(cs) > 0 && !slices.ContainsFunc(cs, func(c Change) bool { return !c.IsClock() })
}

// Truncated reports whether there were more changes than are listed.
func (cs Changes) Truncated() bool { return len(cs) > 0 && cs[len(cs)-1].Op == Truncated }
