// Package metapatch works out the patch that can safely stand in for a metadata-only Update.
package metapatch

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The fields of metadata that a patch may change.
const (
	labels      = "labels"
	annotations = "annotations"
	finalizers  = "finalizers"
	owners      = "ownerReferences"
)

var patchable = []string{labels, annotations, finalizers, owners}

// Plan is what to send in place of an Update.
type Plan struct {
	// Locked names the resourceVersion, as the Update would have.
	Locked client.Patch

	gvk      schema.GroupVersionKind
	from, to document
	// mayPass is false where the change rests on the whole object.
	mayPass bool
}

// New plans the patch from base to obj. It returns nil unless they differ, and only in labels,
// annotations, finalizers and owner references. keepLock rules out a guarded patch.
func New(gvk schema.GroupVersionKind, base, obj client.Object, keepLock bool) *Plan {
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial || obj.GetResourceVersion() == "" || sameMetadata(base, obj) {
		return nil
	}
	from, fromOK := read(base)
	to, toOK := read(obj)
	if !fromOK || !toOK || !from.equal(to, patchable...) || from.equal(to) {
		return nil
	}
	patches := locked(from, to, obj.GetResourceVersion())
	if patches == nil {
		return nil
	}
	// Letting an object go, adopting it and releasing it are decisions that rest on all of it.
	removesFinalizer := slices.ContainsFunc(base.GetFinalizers(), func(f string) bool { return !slices.Contains(obj.GetFinalizers(), f) })
	return &Plan{
		Locked: patches[0], gvk: gvk, from: from, to: to,
		mayPass: !keepLock && !removesFinalizer && reflect.DeepEqual(from.meta[owners], to.meta[owners]),
	}
}

// Guarded gives the patches that may pass another writer, to be tried until one passes its tests.
// There are none where the change, or the kind, needs the lock.
func (p *Plan) Guarded() []client.Patch {
	if !p.mayPass {
		return nil
	}
	return guarded(p.gvk, p.from, p.to)
}

// sameMetadata spares most Updates the conversion to JSON values.
func sameMetadata(a, b client.Object) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		slices.Equal(a.GetFinalizers(), b.GetFinalizers()) && reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

// document is an object as the JSON that an Update would send, without its resourceVersion.
type document struct {
	meta, rest map[string]any
}

func read(obj client.Object) (d document, ok bool) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	meta, ok := content["metadata"].(map[string]any)
	if err != nil || !ok {
		return d, false
	}
	d = document{meta: maps.Clone(meta), rest: maps.Clone(content)}
	delete(d.rest, "metadata")
	delete(d.rest, "apiVersion")
	delete(d.rest, "kind")
	delete(d.meta, "resourceVersion")
	for _, field := range patchable {
		size := 0
		switch value := d.meta[field].(type) {
		case map[string]any:
			size = len(value)
			for _, entry := range value {
				if _, isText := entry.(string); !isText {
					return d, false // An Update stores a null as "", where a patch would remove the key.
				}
			}
		case []any:
			size = len(value)
		case nil:
		default:
			return d, false // An unstructured object may hold any Go value.
		}
		if size == 0 {
			delete(d.meta, field) // The server stores no empty one.
		}
	}
	return d, true
}

// equal compares everything but the given fields of metadata.
func (d document) equal(other document, except ...string) bool {
	ours, theirs := maps.Clone(d.meta), maps.Clone(other.meta)
	for _, field := range except {
		delete(ours, field)
		delete(theirs, field)
	}
	return reflect.DeepEqual(ours, theirs) && reflect.DeepEqual(d.rest, other.rest)
}

// changedKeys yields the entries of a map in metadata, and the keys at which they differ, sorted.
func changedKeys(from, to document, field string) (before, after map[string]any, keys []string) {
	before, _ = from.meta[field].(map[string]any)
	after, _ = to.meta[field].(map[string]any)
	for key, value := range after {
		if !reflect.DeepEqual(before[key], value) {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return before, after, keys
}
