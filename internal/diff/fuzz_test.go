package diff

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// plain is the oracle's view of JSON: without the nulls and empty lists that count as absent.
func plain(value any) any {
	switch v := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for name, member := range v {
			if member = plain(member); member != nil {
				members[name] = member
			}
		}
		return members
	case []any:
		if len(v) == 0 {
			return nil
		}
		entries := make([]any, len(v))
		for i := range v {
			entries[i] = plain(v[i])
		}
		return entries
	case float64:
		if v == float64(int64(v)) {
			return int64(v)
		}
	}
	return value
}

func expectWellFormed(t *testing.T, changes model.Changes) {
	t.Helper()
	if len(changes) > maxChanges+1 {
		t.Fatalf("%d changes", len(changes))
	}
	for _, c := range changes {
		if len(c.Path) > 512+len("…") || max(len(c.Old), len(c.New)) > redact.MaxLiteral || !utf8.ValidString(c.Path+c.Old+c.New) {
			t.Fatalf("out of bounds: %q", c)
		}
	}
}

func FuzzObjects(f *testing.F) {
	f.Add(`{"a":[1,2,3],"b":{"c":null}}`, `{"a":[3,1,2.0],"b":{"c":"x"}}`)
	f.Add(`{"containers":[{"name":"a]","env":[{"name":"x"}]},{"name":"b"}]}`, `{"containers":[{"name":"b","x":{}},{"name":"a]"}]}`)
	f.Add(`{"l":[{"name":"a","v":[1,2]},[],null]}`, `{"l":[null,{"name":"a","v":[2,1]},{}]}`)
	f.Add(strings.Repeat(`{"a":`, 99)+"1"+strings.Repeat("}", 99), strings.Repeat(`{"a":`, 99)+"2"+strings.Repeat("}", 99))
	d := newDiffer(f)
	f.Fuzz(func(t *testing.T, oldSpec, newSpec string) {
		var a, b map[string]any
		if utiljson.Unmarshal([]byte(oldSpec), &a) != nil || utiljson.Unmarshal([]byte(newSpec), &b) != nil {
			return
		}
		old, edited := &unstructured.Unstructured{Object: map[string]any{"spec": a}}, &unstructured.Unstructured{Object: map[string]any{"spec": b}}
		changes := d.Objects("X", old, edited)
		expectWellFormed(t, changes)
		if equal := reflect.DeepEqual(plain(a), plain(b)); equal != (len(changes) == 0) {
			t.Fatalf("equal = %v, but the changes are %v", equal, changes)
		}
		if again := d.Objects("X", old, edited); !slices.Equal(changes, again) {
			t.Fatalf("got %v, then %v", changes, again)
		}
		for _, c := range changes {
			if c.Op != model.Add && c.Op != model.Replace || strings.HasSuffix(c.Path, "…") {
				continue
			}
			at, err := fieldpath.Parse(c.Path)
			if err != nil {
				t.Fatalf("%s: %v", c.Path, err)
			}
			if value, _ := find(at, root(edited)); d.show("X", at, value) != c.New || c.Old == c.New {
				t.Fatalf("%v does not describe the new object", c)
			}
		}
		expect(t, d.Discarded("X", "", changes, old, edited))
	})
}

func FuzzPatch(f *testing.F) {
	f.Add(`[{"op":"move","from":"/spec/containers/0","path":"/spec/containers/1/x"},{"op":"remove","path":""}]`)
	f.Add(`{"spec":{"$retainKeys":["containers"],"containers":[{"name":"db","$patch":"delete"}]},"status":null}`)
	f.Add(`{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/one"]},"spec":{"$setElementOrder/containers":[{"name":"agent"}]}}`)
	f.Add(`{"spec":{"$retainKeys":[[]]}}`)
	d, pod := newDiffer(f), newPod(f)
	f.Fuzz(func(t *testing.T, body string) {
		for _, pt := range []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyPatchType} {
			for _, base := range []runtime.Object{pod, nil} {
				changes, _ := d.Patch("Pod", base, pt, []byte(body))
				expectWellFormed(t, changes)
				expectWellFormed(t, d.Discarded("Pod", "status", changes, base, pod))
			}
		}
	})
}

func FuzzOwnership(f *testing.F) {
	f.Add(string(managers[0].FieldsV1.Raw), string(managers[1].FieldsV1.Raw), `spec.users[name="a"].role`)
	f.Fuzz(func(t *testing.T, theirs, ours, path string) {
		before := []metav1.ManagedFieldsEntry{managed("them", "Apply", theirs)}
		after := []metav1.ManagedFieldsEntry{managed("us", "Update", ours)}
		changes := model.Changes{{Op: model.Add, Path: path}}
		if top := Attribute(changes, before, after); top.Manager == "them" {
			t.Fatal("an addition was credited to the earlier owner")
		}
		for _, takeover := range Takeovers(before, after, "us", changes) {
			expectWellFormed(t, model.Changes{{Path: takeover.Path}})
		}
		expectWellFormed(t, model.Changes{{Path: fieldpath.FromServer(path).String()}})
	})
}
