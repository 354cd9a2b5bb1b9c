package rollout

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/model"
)

// Status is what one version of an object says of its own progress.
type Status struct {
	model.State
	Version string
	// NotReady is true where a condition says that the object is not done.
	NotReady bool
	Gone     bool
}

// StatusOf reads an object's status.
func StatusOf(obj client.Object) Status {
	status := Status{State: object.State(obj), Version: obj.GetResourceVersion()}
	status.NotReady = status.Ready == "False"
	for condition := range object.Of(obj).Field("status").Field("conditions").Items() {
		// An object for one piece of work has one of these in place of Ready.
		if slices.Contains([]string{"Complete", "Completed", "Succeeded"}, condition.Field("type").Text()) {
			status.NotReady = status.NotReady || condition.Field("status").Text() != "True"
		}
	}
	return status
}
