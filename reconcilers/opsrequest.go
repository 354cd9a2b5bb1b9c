package reconcilers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
	"github.com/reconciletrace/reconciletrace/trace"
)

func finished(request *api.OpsRequest) bool {
	return request.Status.Phase == api.Succeed || request.Status.Phase == api.Failed
}

func (o *operator) reconcileRequest(ctx context.Context, request *api.OpsRequest) (ctrl.Result, error) {
	if finished(request) {
		return ctrl.Result{}, nil
	}
	before := request.Status.DeepCopy()
	if err := o.advance(ctx, request); err != nil || equality.Semantic.DeepEqual(before, &request.Status) {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, o.updateSubresource(ctx, "status", request)
}

func (o *operator) advance(ctx context.Context, request *api.OpsRequest) error {
	set := &api.InstanceSet{}
	started := request.Status.Phase == api.Running
	switch err := o.client.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Spec.InstanceSet}, set); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case started && (apierrors.IsNotFound(err) || set.DeletionTimestamp != nil):
		setPhase(request, api.Failed, api.ReasonSetNotFound, "the InstanceSet was deleted")
		return nil
	case err != nil || set.DeletionTimestamp != nil: // It may have been applied in the same breath.
		setPhase(request, api.Pending, api.ReasonSetNotFound, fmt.Sprintf("there is no InstanceSet %.64q in this namespace", request.Spec.InstanceSet))
		return nil
	case !started:
		return o.start(ctx, request, set)
	}

	outdated, _ := plan.Lagging(set.Status.Instances)
	if set.Status.ObservedGeneration == set.Generation && set.Generation >= request.Status.SetGeneration && len(outdated) == 0 {
		return o.conclude(ctx, request)
	}
	trace.Pending(ctx, set, "outdated members", strconv.Itoa(len(outdated)), "0")
	if cause := blocker(set.Status.Conditions, set.Generation); cause != nil {
		setPhase(request, api.Running, cause.Reason, cause.Message)
	} else {
		setPhase(request, api.Running, api.ReasonProgressing, "waiting for every member to be up to date")
	}
	return nil
}

// start writes the parameters to the ConfigMap and then their version to the set. It is safe to repeat.
func (o *operator) start(ctx context.Context, request *api.OpsRequest, set *api.InstanceSet) error {
	i := slices.IndexFunc(set.Spec.Configs, func(c api.Config) bool { return c.Name == request.Spec.Config })
	if i < 0 {
		setPhase(request, api.Failed, api.ReasonUnknownConfig, fmt.Sprintf("InstanceSet %s has no config %.64q", set.Name, request.Spec.Config))
		return nil
	}
	definition, live := &api.ComponentDefinition{}, &corev1.ConfigMap{}
	if err := errors.Join(
		o.client.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: set.Spec.Definition}, definition),
		o.client.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: configMapName(set.Name, request.Spec.Config)}, live),
	); err != nil {
		if cause := blocker(set.Status.Conditions, set.Generation); cause != nil {
			setPhase(request, api.Pending, cause.Reason, cause.Message)
			return nil
		}
		return err // The set is about to create the ConfigMap.
	}
	restart, err := plan.NeedsRestart(definition.Spec, request.Spec)
	if err != nil {
		setPhase(request, api.Failed, api.ReasonUnknownParameter, err.Error())
		return nil
	}

	parameters := live.DeepCopy()
	parameters.Data = labels.Merge(parameters.Data, request.Spec.Parameters)
	config := plan.NextConfig(set, set.Spec.Configs[i], parameters.Data, restart)
	if err := o.update(ctx, live, parameters); apierrors.IsInvalid(err) {
		setPhase(request, api.Failed, api.ReasonWriteFailed, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	if err := o.setConfig(ctx, set, i, config); err != nil {
		return err
	}
	request.Status.SetGeneration = set.Generation
	request.Status.Phase = api.Running
	return o.advance(ctx, request) // A request that changes nothing gets no event from the set.
}

// conclude ends a request whose set is up to date, perhaps with a later request's values.
func (o *operator) conclude(ctx context.Context, request *api.OpsRequest) error {
	config := &corev1.ConfigMap{}
	key := client.ObjectKey{Namespace: request.Namespace, Name: configMapName(request.Spec.InstanceSet, request.Spec.Config)}
	if err := o.client.Get(ctx, key, config); client.IgnoreNotFound(err) != nil {
		return err
	}
	if replaced := slices.Sorted(maps.Keys(changed(config.Data, request.Spec.Parameters))); len(replaced) > 0 {
		setPhase(request, api.Failed, api.ReasonSuperseded, fmt.Sprintf("a later change replaced %q before this one was rolled out", replaced))
	} else {
		setPhase(request, api.Succeed, api.ReasonConverged, "every member is up to date")
	}
	return nil
}

func setPhase(request *api.OpsRequest, phase api.Phase, reason, message string) {
	complete := metav1.Condition{Type: api.Complete, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if phase == api.Succeed {
		complete.Status = metav1.ConditionTrue
	}
	request.Status.Phase = phase
	meta.SetStatusCondition(&request.Status.Conditions, complete)
}
