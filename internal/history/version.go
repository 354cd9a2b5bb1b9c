// Package history remembers versions of objects without making a request: those that informers
// deliver (History) and those that a caller was handed (Pins).
package history

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Version is one version of an object. The zero Version is an unknown one.
type Version struct {
	// Object is shared, often with an informer's store: never change it.
	Object client.Object
	// Fields are the managedFields that a cache transform may have stripped. See ManagedFields.
	Fields []metav1.ManagedFieldsEntry
	// Arrived is when an informer delivered the version, where that is known.
	Arrived time.Time
	// Transformed is true where a cache transform may have hidden part of Object.
	Transformed bool
}

// Known reports whether v holds an object.
func (v Version) Known() bool { return v.Object != nil }

// ResourceVersion is empty for an unknown version.
func (v Version) ResourceVersion() string {
	if !v.Known() {
		return ""
	}
	return v.Object.GetResourceVersion()
}

// ManagedFields returns them as the server sent them, where that is known.
func (v Version) ManagedFields() []metav1.ManagedFieldsEntry {
	if v.Fields != nil || !v.Known() {
		return v.Fields
	}
	return v.Object.GetManagedFields()
}

// Copy makes a Version of an object that its holder may go on to change.
func Copy(obj client.Object) Version {
	clone, ok := obj.DeepCopyObject().(client.Object)
	if !ok {
		return Version{}
	}
	return Version{Object: clone}
}

// Older reports whether resourceVersion a precedes b. Both must be of one resource type.
func Older(a, b string) bool {
	if len(a) != len(b) {
		return len(a) < len(b)
	}
	return a < b
}
