package reconcilers

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// reconcileVersion changes only metadata. Sent as a whole object, that Update also takes
// spec.releases from the chart that applied it.
func (o *operator) reconcileVersion(ctx context.Context, live *api.ComponentVersion) (ctrl.Result, error) {
	version := live.DeepCopy()
	if version.DeletionTimestamp != nil {
		var sets api.InstanceSetList
		if err := o.client.List(ctx, &sets, client.InNamespace(version.Namespace)); err != nil {
			return ctrl.Result{}, err
		}
		if !slices.ContainsFunc(sets.Items, func(set api.InstanceSet) bool { return isCompatible(version, set.Spec.Definition) }) {
			controllerutil.RemoveFinalizer(version, api.Finalizer)
		}
		return ctrl.Result{}, client.IgnoreNotFound(o.update(ctx, live, version))
	}

	var definitions api.ComponentDefinitionList
	if err := o.client.List(ctx, &definitions, client.InNamespace(version.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	controllerutil.AddFinalizer(version, api.Finalizer)
	maps.DeleteFunc(version.Labels, func(key, _ string) bool { return strings.HasPrefix(key, api.DefinitionLabelPrefix) })
	var names []string
	for _, definition := range definitions.Items {
		if isCompatible(version, definition.Name) {
			names = append(names, definition.Name)
			metav1.SetMetaDataLabel(&version.ObjectMeta, api.DefinitionLabelPrefix+definition.Name, "true")
		}
	}
	slices.Sort(names)
	metav1.SetMetaDataAnnotation(&version.ObjectMeta, api.DefinitionsAnnotation, strings.Join(names, ","))
	return ctrl.Result{}, o.update(ctx, live, version)
}

func isCompatible(version *api.ComponentVersion, definition string) bool {
	return slices.ContainsFunc(version.Spec.Definitions, func(prefix string) bool { return strings.HasPrefix(definition, prefix) })
}
