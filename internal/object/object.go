// Package object reads what is recorded of a Kubernetes object, whatever its Go type.
package object

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// maxText bounds a string that comes from the operator: a name may be up to 253 bytes.
const maxText = 256

// Clip cuts a string that is too long to record.
func Clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// Named describes an object that may never have been seen.
func Named(kind kschema.GroupKind, key types.NamespacedName) model.Object {
	return model.Object{Group: kind.Group, Kind: kind.Kind, Namespace: Clip(key.Namespace), Name: Clip(key.Name)}
}

// Identify describes obj.
func Identify(kind kschema.GroupKind, obj client.Object) model.Object {
	identity := Named(kind, client.ObjectKeyFromObject(obj))
	identity.UID = string(obj.GetUID())
	return identity
}

// OwnerUID is that of obj's controller, if it has one.
func OwnerUID(obj client.Object) string {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return string(owner.UID)
	}
	return ""
}

// State reads the fields that Kubernetes' API conventions give every status.
func State(obj client.Object) model.State {
	status := Of(obj).Field("status")
	state := model.State{Generation: obj.GetGeneration(), Deleting: obj.GetDeletionTimestamp() != nil, Observed: status.Field("observedGeneration").Int()}
	for condition := range status.Field("conditions").Items() {
		if condition.Field("type").Text() != "Ready" {
			continue
		}
		if ready := condition.Field("status").Text(); redact.IsWord(ready) {
			state.Ready = ready
		}
		state.Observed = cmp.Or(state.Observed, condition.Field("observedGeneration").Int())
	}
	return state
}

// MainContainer names a Pod's default container, else its first.
func MainContainer(pod client.Object) (main string) {
	preferred := pod.GetAnnotations()["kubectl.kubernetes.io/default-container"]
	for container := range Of(pod).Field("spec").Field("containers").Items() {
		if name := container.Field("name").Text(); main == "" || name == preferred {
			main = name
		}
	}
	return main
}

// IsMetadataOnly reports whether obj holds no more than its metadata.
func IsMetadataOnly(obj client.Object) bool {
	_, partial := obj.(*metav1.PartialObjectMetadata)
	return partial
}
