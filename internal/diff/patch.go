package diff

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/jsontree"
	"github.com/reconciletrace/reconciletrace/model"
)

// Patch lists what a patch asks to change in base, with the paths that Objects would give. An Apply
// changes only the fields that it states. With a nil base, whatever is stated is added. A patch is
// locked if it names or tests the resourceVersion, or tests all that it changes. A malformed patch
// changes nothing.
func (d *Differ) Patch(kind string, base runtime.Object, pt types.PatchType, body []byte) (changes model.Changes, locked bool) {
	w := d.walker(kind)
	if pt == types.JSONPatchType {
		locked = w.jsonPatch(root(base), body)
		return w.finish(), locked
	}
	patch, err := decodePatch(pt, body)
	if err != nil {
		return w.finish(), false
	}
	locked = keyOf(node{json: patch}.member("metadata"), "resourceVersion") != ""
	switch pt {
	case types.MergePatchType:
		w.merge(root(base), patch, root(base).shape() == absent)
	case types.StrategicMergePatchType:
		w.strategic(decoded(base), patch)
	default:
		w.stated = true
		w.members(root(base), node{json: patch})
	}
	return w.finish(), locked
}

func decodePatch(pt types.PatchType, body []byte) (patch map[string]any, err error) {
	if pt == types.ApplyCBORPatchType {
		err = direct.Unmarshal(body, &patch)
		return patch, err
	}
	// Nearly every Apply is sent as JSON, which is far quicker to read than as YAML.
	decoded, err := jsontree.Decode(body)
	if members, ok := decoded.(map[string]any); ok && err == nil {
		return members, nil
	}
	err = yaml.Unmarshal(body, &patch)
	return patch, err
}

// merge walks a JSON merge patch. Blind means that the base is unknown, so a null removes something.
func (w *walker) merge(base node, patch map[string]any, blind bool) {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		if !w.enter(name) {
			continue
		}
		old := base.member(name)
		members, isObject := patch[name].(map[string]any)
		switch {
		case patch[name] == nil && blind:
			w.values(node{json: unknown{}}, node{})
		case isObject && len(w.at) < fieldpath.MaxDepth && (old.shape() == object || old.shape() == absent && len(members) > 0):
			w.merge(old, members, blind)
		default:
			w.values(old, untyped(patch[name]))
		}
		w.leave()
	}
}

// strategic applies the patch to a copy of only those parts of base that it mentions.
func (w *walker) strategic(base runtime.Object, patch map[string]any) {
	old := root(base)
	if old.shape() == absent {
		w.merge(old, withoutDirectives(patch).(map[string]any), true)
		return
	}
	if _, ok := base.(runtime.Unstructured); ok {
		// Only built-in kinds take such a patch, and their Go types hold the merge keys.
		if builtIn, err := scheme.Scheme.New(base.GetObjectKind().GroupVersionKind()); err == nil {
			base = builtIn
		}
	}
	before := mentioned(old, patch)
	after := strategicMerge(before, patch, base)
	if after == nil {
		w.stated = true
		w.members(old, untyped(withoutDirectives(patch)))
		return
	}
	w.members(node{json: before}, untyped(withoutDirectives(after)))
}

// strategicMerge gives nil for a patch that does not fit. The library panics on some of those.
func strategicMerge(before, patch map[string]any, goType runtime.Object) map[string]any {
	defer func() { _ = recover() }()
	after, _ := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(before), runtime.DeepCopyJSON(patch), goType)
	return after
}

// mentioned copies the members of base that a strategic patch can affect.
func mentioned(base node, patch map[string]any) map[string]any {
	part := map[string]any{}
	for name, value := range patch {
		if isDirective(name) {
			return base.decode().(map[string]any)
		}
		old := base.member(name)
		if members, ok := value.(map[string]any); ok && old.shape() == object {
			part[name] = mentioned(old, members)
		} else if old.shape() != absent {
			part[name] = old.decode()
		}
	}
	return part
}

func isDirective(name string) bool { return name != "" && name[0] == '$' }

// withoutDirectives strips a strategic patch, in place, down to what it states.
func withoutDirectives(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			if v[name] = withoutDirectives(member); isDirective(name) {
				delete(v, name)
			}
		}
	case []any:
		v = slices.DeleteFunc(v, func(entry any) bool { return keyOf(untyped(entry), "$patch") != "" })
		for i := range v {
			v[i] = withoutDirectives(v[i])
		}
		return v
	}
	return value
}
