package reconcilers_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func (w world) applyVersion(image, fields string) error {
	manifest := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: %s, kind: ComponentVersion, metadata: {name: v, namespace: %s},
  spec: {definitions: [red], releases: [{name: stable, image: %q, %s}]}}`, api.GroupVersion, w.Namespace, image, fields), manifest))
	return w.Client.Apply(w.t.Context(), client.ApplyConfigurationFromUnstructured(manifest), client.FieldOwner("helm"))
}

func TestAnUpgradeAfterTheOperatorsWrite(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		patch   bool
		fields  string
		refused bool
	}{
		"update drops an empty string": {false, `notes: "", resources: {}`, true},
		"update adds an empty struct":  {false, `notes: new`, true},
		"update of a lossless chart":   {false, `notes: new, resources: {}`, false},
		"patch":                        {true, `notes: ""`, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, kubelet.Options{}, fmt.Sprint("--patch-metadata=", test.patch))
			w.must(w.applyVersion("redis:8", test.fields))
			version := &api.ComponentVersion{ObjectMeta: w.Meta("v")}
			w.must(w.Await(t.Context(), version, func() bool { return len(version.Finalizers) > 0 }))
			if err := w.applyVersion("redis:9", test.fields); apierrors.IsConflict(err) != test.refused || err != nil && !test.refused {
				t.Errorf("the upgrade gave %v; want refused = %t", err, test.refused)
			}
		})
	}
}

func TestLifeOfAVersion(t *testing.T) {
	w := newWorld(t, kubelet.Options{})
	set := w.readySet("db", 0)
	const theirs = "example.com/theirs"
	version := &api.ComponentVersion{ObjectMeta: w.Meta("v")}
	w.must(w.applyVersion("redis:8", `notes: ""`))
	finalizer := fmt.Appendf(nil, `{apiVersion: %s, kind: ComponentVersion, metadata: {finalizers: [%s]}}`, api.GroupVersion, theirs)
	w.must(w.Client.Patch(t.Context(), version, client.RawPatch(types.ApplyYAMLPatchType, finalizer), client.FieldOwner("rival")))

	second := &api.ComponentDefinition{ObjectMeta: w.Meta("redis-cluster")}
	w.must(w.Client.Create(t.Context(), second))
	w.must(w.Await(t.Context(), version, func() bool { return version.Annotations[api.DefinitionsAnnotation] == "redis,redis-cluster" }))
	w.must(w.Client.Delete(t.Context(), second))
	w.must(w.Await(t.Context(), version, func() bool { return version.Annotations[api.DefinitionsAnnotation] == "redis" }))
	equal(t, "labels", version.Labels, map[string]string{api.DefinitionLabelPrefix + "redis": "true"})
	equal(t, "finalizers", slices.Sorted(slices.Values(version.Finalizers)), []string{api.Finalizer, theirs})

	w.must(w.Client.Delete(t.Context(), version))
	w.must(w.Client.Delete(t.Context(), set))
	w.must(w.Await(t.Context(), version, func() bool { return slices.Equal(version.Finalizers, []string{theirs}) }))
	for _, entry := range version.ManagedFields {
		if entry.Manager != "helm" && bytes.Contains(entry.FieldsV1.Raw, []byte("f:spec")) {
			t.Errorf("%s owns a part of the spec: %s", entry.Manager, entry.FieldsV1.Raw)
		}
	}
}
