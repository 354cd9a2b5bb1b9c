package middleware_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
)

var (
	cluster *localcluster.Cluster
	scheme  = runtime.NewScheme()
	// admin is untraced, and writes as the field manager "rival".
	admin client.Client
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return 0, err
	}
	scheme.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, widgetKind.GroupVersion())
	if cluster, err = startCluster(); err != nil {
		return 0, err
	}
	if admin, err = client.New(cluster.Config, client.Options{Scheme: scheme, FieldOwner: "rival"}); err == nil {
		code = m.Run()
	}
	if stopErr := cluster.Stop(); err == nil {
		err = stopErr
	}
	return code, err
}

func startCluster() (*localcluster.Cluster, error) {
	type props = apiextensionsv1.JSONSchemaProps
	object := func(fields map[string]props) props { return props{Type: "object", Properties: fields} }
	number, text := props{Type: "integer"}, props{Type: "string"}
	root := object(map[string]props{
		"spec": object(map[string]props{
			"size": number, "note": text, "mode": {Type: "string", Pattern: "^[a-z]*$"},
			"parts": {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(object(map[string]props{"name": text}))}},
		}),
		"status": object(map[string]props{"phase": text, "observedGeneration": number}),
	})
	return localcluster.Start(context.Background(), localcluster.Options{CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + widgetKind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: widgetKind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: widgetKind.Kind, Plural: "widgets"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: widgetKind.Version, Served: true, Storage: true,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}}})
}

var widgetKind = schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: "Widget"}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Size  int    `json:"size,omitempty"`
		Note  string `json:"note,omitempty"`
		Mode  string `json:"mode,omitempty"`
		Parts []part `json:"parts,omitempty"`
		// Pruned is not in the CRD.
		Pruned string `json:"pruned,omitempty"`
	} `json:"spec"`
	Status struct {
		Phase              string `json:"phase,omitempty"`
		ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	} `json:"status,omitzero"`
}

type part struct {
	Name string `json:"name"`
}

func (w *Widget) DeepCopyObject() runtime.Object { return w.clone() }

func (w *Widget) clone() *Widget {
	clone := *w
	w.DeepCopyInto(&clone.ObjectMeta)
	clone.Spec.Parts = slices.Clone(w.Spec.Parts)
	return &clone
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Widget `json:"items"`
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	clone := WidgetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].clone())
	}
	return &clone
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const patience = time.Minute

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("timed out waiting for %s", what)
	}
}

func newNamespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, admin.Create(t.Context(), namespace))
	return namespace.Name
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func newPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: named(namespace, name),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}},
	}
}

func create[T client.Object](t testing.TB, obj T) T {
	t.Helper()
	must(t, admin.Create(t.Context(), obj))
	return obj
}

// stored reads what the server holds now.
func stored[T client.Object](t testing.TB, obj T) T {
	t.Helper()
	fresh, _ := obj.DeepCopyObject().(T)
	must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(obj), fresh))
	return fresh
}

// rival merges a patch into obj, or into its status, without changing the Go object.
func rival(t testing.TB, obj client.Object, subresource, patch string) {
	t.Helper()
	target, _ := obj.DeepCopyObject().(client.Object)
	if subresource != "" {
		must(t, admin.SubResource(subresource).Patch(t.Context(), target, client.RawPatch("application/merge-patch+json", []byte(patch))))
		return
	}
	must(t, admin.Patch(t.Context(), target, client.RawPatch("application/merge-patch+json", []byte(patch))))
}
