package metapatch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// operation is one step of a JSON Patch. A test against null passes where the path is absent.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// guarded returns nil where the object's content cannot be guarded.
func guarded(gvk schema.GroupVersionKind, from, to document) []client.Patch {
	guards, ok := contentGuards(gvk, from)
	if !ok {
		return nil
	}
	guards = append(guards,
		operation{"test", "/metadata/uid", from.meta["uid"]},
		operation{"test", "/metadata/deletionTimestamp", from.meta["deletionTimestamp"]},
		operation{"test", "/metadata/" + owners, from.meta[owners]})
	if !reflect.DeepEqual(from.meta[finalizers], to.meta[finalizers]) {
		guards = append(guards, swap("/metadata/"+finalizers, from.meta[finalizers], to.meta[finalizers])...)
	}

	// A map that the patch creates would replace one that a rival has just created, so it is tested
	// against null. The second patch is for when a rival did.
	whole, byKey, createsMap := slices.Clone(guards), guards, false
	for _, field := range []string{labels, annotations} {
		before, after, keys := changedKeys(from, to, field)
		var edits []operation
		for _, key := range keys {
			edits = append(edits, swap("/metadata/"+field+"/"+escapePointer.Replace(key), before[key], after[key])...)
		}
		byKey = append(byKey, edits...)
		if before == nil && after != nil {
			edits, createsMap = swap("/metadata/"+field, nil, after), true
		}
		whole = append(whole, edits...)
	}
	if createsMap {
		return encode(types.JSONPatchType, whole, byKey)
	}
	return encode(types.JSONPatchType, whole)
}

// swap sets or removes a value, provided that it is still the old one.
func swap(path string, before, after any) []operation {
	if after == nil {
		return []operation{{"test", path, before}, {"remove", path, nil}}
	}
	return []operation{{"test", path, before}, {"add", path, after}}
}

// raisesGeneration lists the built-in kinds whose generation rises with every change to their spec,
// and with nothing else. A Deployment's rises with its annotations too. A Secret or a ConfigMap keeps
// whatever generation it was created with.
var raisesGeneration = []schema.GroupKind{
	{Kind: "Pod"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

// builtIn is not client-go's own scheme, to which many operators add their custom resources.
var builtIn = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(s))
	return s
})

// contentGuards test that nothing but metadata and status has changed.
func contentGuards(gvk schema.GroupVersionKind, from document) (guards []operation, ok bool) {
	custom := !builtIn().IsGroupRegistered(gvk.Group) && gvk.Group != "apiregistration.k8s.io"
	if generation := from.meta["generation"]; generation != nil && (custom || slices.Contains(raisesGeneration, gvk.GroupKind())) {
		guards = []operation{{"test", "/metadata/generation", generation}}
		if spec, _ := from.rest["spec"].(map[string]any); gvk.GroupKind() == (schema.GroupKind{Kind: "Pod"}) {
			guards = append(guards, operation{"test", "/spec/nodeName", spec["nodeName"]}) // Binding leaves the generation alone.
		}
		return guards, true
	}
	// Fields that are absent must stay so, and only the Go type knows their names.
	goType, known := builtIn().AllKnownTypes()[gvk]
	if !known {
		return nil, false
	}
	fields := maps.Clone(from.rest)
	for field := range goType.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "metadata" {
			fields[name] = from.rest[name]
		}
	}
	delete(fields, "status")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		guards = append(guards, operation{"test", "/" + escapePointer.Replace(name), fields[name]})
	}
	return guards, true
}

// locked is a merge patch that the server applies only to the given version.
func locked(from, to document, resourceVersion string) []client.Patch {
	meta := map[string]any{"resourceVersion": resourceVersion}
	for _, field := range []string{labels, annotations} {
		if _, after, keys := changedKeys(from, to, field); len(keys) > 0 {
			edits := map[string]any{}
			for _, key := range keys {
				edits[key] = after[key]
			}
			meta[field] = edits
		}
	}
	for _, field := range []string{finalizers, owners} {
		if !reflect.DeepEqual(from.meta[field], to.meta[field]) {
			meta[field] = to.meta[field]
		}
	}
	return encode(types.MergePatchType, map[string]any{"metadata": meta})
}

// encode returns nil for a value that JSON cannot hold; the Update will then report it.
func encode[Body any](patchType types.PatchType, bodies ...Body) (patches []client.Patch) {
	for _, body := range bodies {
		data, err := json.Marshal(body)
		if err != nil {
			return nil
		}
		patches = append(patches, client.RawPatch(patchType, data))
	}
	return patches
}
