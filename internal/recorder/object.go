package recorder

import (
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// maxText bounds a string that comes from the operator: a name may be up to 253 bytes.
const maxText = 256

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func identify(kind kschema.GroupKind, obj client.Object) schema.Object {
	return schema.Object{
		Group: kind.Group, Kind: kind.Kind,
		Namespace: clip(obj.GetNamespace()), Name: clip(obj.GetName()), UID: string(obj.GetUID()),
	}
}

func (r *Recorder) kindOf(obj client.Object) kschema.GroupKind {
	if r.Scheme != nil {
		if gvk, err := apiutil.GVKForObject(obj, r.Scheme); err == nil {
			return gvk.GroupKind()
		}
	}
	if kind := obj.GetObjectKind().GroupVersionKind().GroupKind(); kind.Kind != "" {
		return kind
	}
	return kschema.GroupKind{Kind: reflect.Indirect(reflect.ValueOf(obj)).Type().Name()}
}

func controllerUID(obj client.Object) string {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return string(owner.UID)
	}
	return ""
}

// stateOf reads the fields that Kubernetes' API conventions give every status.
func stateOf(obj client.Object) schema.State {
	state := schema.State{Generation: obj.GetGeneration(), Deleting: obj.GetDeletionTimestamp() != nil}
	status := member(content(obj), "Status", "status")
	state.Observed = observedGeneration(status)

	conditions := member(status, "Conditions", "conditions")
	if conditions.Kind() != reflect.Slice {
		return state
	}
	for i := range conditions.Len() {
		condition := conditions.Index(i)
		if text(member(condition, "Type", "type")) == "Ready" {
			state.Ready = clip(text(member(condition, "Status", "status")))
			if state.Observed == 0 {
				state.Observed = observedGeneration(condition)
			}
		}
	}
	return state
}

func observedGeneration(v reflect.Value) int64 {
	if observed := member(v, "ObservedGeneration", "observedGeneration"); observed.CanInt() {
		return observed.Int()
	}
	return 0
}

func text(v reflect.Value) string {
	if v.Kind() != reflect.String {
		return ""
	}
	return v.String()
}

type fieldOf struct {
	goType reflect.Type
	name   string
}

// fieldIndexes caches FieldByName, which is slow, as fieldOf to []int.
var fieldIndexes sync.Map

// member returns a struct's field or a JSON object's key, or the zero Value.
func member(v reflect.Value, field, key string) reflect.Value {
	switch v = bare(v); v.Kind() {
	case reflect.Map:
		object, _ := reflect.TypeAssert[map[string]any](v)
		return reflect.ValueOf(object[key])
	case reflect.Struct:
		cached, ok := fieldIndexes.Load(fieldOf{v.Type(), field})
		if !ok {
			found, _ := v.Type().FieldByName(field)
			cached = found.Index
			fieldIndexes.Store(fieldOf{v.Type(), field}, cached)
		}
		if index, _ := cached.([]int); index != nil {
			found, _ := v.FieldByIndexErr(index) // A nil embedded pointer has no such field.
			return bare(found)
		}
	}
	return reflect.Value{}
}

func bare(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

func content(obj client.Object) reflect.Value {
	if u, ok := obj.(runtime.Unstructured); ok {
		return reflect.ValueOf(u.UnstructuredContent())
	}
	return reflect.ValueOf(obj)
}

// mainContainer names a Pod's default container, else its first.
func mainContainer(pod client.Object) (main string) {
	containers := member(member(content(pod), "Spec", "spec"), "Containers", "containers")
	if containers.Kind() != reflect.Slice {
		return ""
	}
	preferred := pod.GetAnnotations()["kubectl.kubernetes.io/default-container"]
	for i := range containers.Len() {
		if name := text(member(containers.Index(i), "Name", "name")); i == 0 || name == preferred {
			main = name
		}
	}
	return main
}

func isMetadataOnly(obj client.Object) bool {
	_, partial := obj.(*metav1.PartialObjectMetadata)
	return partial
}
