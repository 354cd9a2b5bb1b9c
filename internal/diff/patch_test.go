package diff

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestPatchAgreesWithObjects(t *testing.T) {
	d := newDiffer(t)
	for _, tt := range podEdits {
		old, edited := newPod(t), newPod(t)
		tt.edit(edited)
		want := d.Objects("Pod", old, edited)
		whole, err := json.Marshal([]operation{{"replace", "/metadata", "", edited.ObjectMeta}, {"replace", "/spec", "", edited.Spec}, {"add", "/status", "", edited.Status}})
		if err != nil {
			t.Fatal(err)
		}
		for _, patch := range []client.Patch{client.MergeFrom(old), client.StrategicMergeFrom(old), client.RawPatch(types.JSONPatchType, whole)} {
			body, err := patch.Data(edited)
			if err != nil {
				t.Fatal(err)
			}
			for _, base := range []runtime.Object{old, overTheWire(t, old)} {
				got, _ := d.Patch("Pod", base, patch.Type(), body)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s, %s on %T: %s\n%s", tt.name, patch.Type(), base, body, diff)
				}
			}
		}
	}
}

func TestPatch(t *testing.T) {
	const removeOne = `remove metadata.finalizers["example.com/one"] "example.com/one"`
	for _, tt := range []struct {
		pt            types.PatchType
		body          string
		blind, locked bool
		want          []string
	}{
		{pt: types.MergePatchType, body: `{"metadata":{"resourceVersion":"7","finalizers":["example.com/two"]}}`, locked: true, want: []string{removeOne}},
		{pt: types.MergePatchType, body: `{"metadata":{"labels":{"a":"b","c":null}}}`, blind: true, want: []string{`add metadata.labels["a"] "b"`, `remove metadata.labels["c"]`}},
		{pt: types.MergePatchType, body: `[`},
		{pt: types.JSONPatchType, body: `[{"op":"remove","path":"/metadata/finalizers/0"}]`, want: []string{removeOne}},
		{pt: types.JSONPatchType, body: `[{"op":"test","path":"/metadata/uid","value":"u0"},{"op":"remove","path":"/metadata/finalizers/0"}]`, want: []string{removeOne}},
		{pt: types.JSONPatchType, body: `[{"op":"test","path":"/metadata/finalizers","value":[]},{"op":"remove","path":"/metadata/finalizers/0"}]`, locked: true, want: []string{removeOne}},
		{pt: types.JSONPatchType, body: `[{"op":"test","path":"/metadata/resourceVersion","value":"7"},{"op":"move","from":"/metadata/labels/app","path":"/metadata/labels/a~1b"}]`, locked: true, want: []string{`add metadata.labels["a/b"] "db"`, `remove metadata.labels["app"] "db"`}},
		{pt: types.JSONPatchType, body: `[{"op":"add","path":"/metadata/finalizers/-","value":"f"},{"op":"remove","path":"/spec/x"}]`, blind: true, want: []string{`add metadata.finalizers["f"] "f"`, `remove spec.x`}},
		{pt: types.StrategicMergePatchType, body: `{"spec":{"$setElementOrder/containers":[{"name":"a"}],"containers":[{"name":"a"},{"name":"b","$patch":"delete"}]}}`, blind: true, want: []string{`add spec.containers[name=a] #`}},
		{pt: types.ApplyPatchType, body: "kind: Pod\nmetadata: {name: db-0, finalizers: [example.com/two]}\nspec: {containers: [{name: db, image: 'redis:8', args: [--port, '6379']}]}", want: []string{
			`remove spec.containers[name=db].args[2] #`, `replace spec.containers[name=db].image "redis:7" "redis:8"`,
		}},
		{pt: types.ApplyPatchType, body: `{"spec":{"replicas":2}}`, blind: true, want: []string{`add spec.replicas 2`}},
	} {
		t.Run(tt.body, func(t *testing.T) {
			var base runtime.Object
			if !tt.blind {
				base = newPod(t)
			}
			changes, locked := newDiffer(t).Patch("Pod", base, tt.pt, []byte(tt.body))
			expect(t, changes, tt.want...)
			if locked != tt.locked {
				t.Errorf("locked = %v", locked)
			}
		})
	}
}

func TestPatchThatDoublesTheObjectIsRefused(t *testing.T) {
	doubling := []operation{{Op: "copy", From: "/spec", Path: "/spec/a"}, {Op: "copy", From: "/spec", Path: "/spec/b"}}
	body, err := json.Marshal(slices.Repeat(doubling, 100))
	if err != nil {
		t.Fatal(err)
	}
	changes, _ := newDiffer(t).Patch("Pod", newPod(t), types.JSONPatchType, body)
	expect(t, changes)
}
