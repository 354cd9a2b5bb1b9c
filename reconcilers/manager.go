package reconcilers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/internal/plan"
)

// +kubebuilder:rbac:groups=db.reconciletrace.example,resources=instancesets;componentversions,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=db.reconciletrace.example,resources=instances,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=db.reconciletrace.example,resources=opsrequests;componentdefinitions,verbs=get;list;watch
// +kubebuilder:rbac:groups=db.reconciletrace.example,resources=instancesets/status;instances/status;opsrequests/status,verbs=update
// +kubebuilder:rbac:groups=db.reconciletrace.example,resources=instancesets/finalizers;instances/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps;persistentvolumeclaims,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// workers is high because a worker waits for an agent, and one that hangs must not hold up other sets.
	workers    = 32
	maxBackoff = 30 * time.Second
)

// operator is what the four controllers share.
type operator struct {
	client client.Client
	// cache and live read what the informers and the API server hold.
	cache, live client.Reader
	events      events.EventRecorder
	agents      *agent.Client
	rules       plan.Rules
}

// NewScheme returns a scheme with the built-in kinds and the operator's.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), api.AddToScheme(scheme)))
	return scheme
}

// NewManager returns a manager that runs the operator. It sets base's Scheme and Cache.
func NewManager(cfg *rest.Config, base ctrl.Options, opts Options) (ctrl.Manager, error) {
	if opts.ActionTimeout <= 0 {
		return nil, fmt.Errorf("--action-timeout must be positive, not %s", opts.ActionTimeout)
	}
	selector, err := labels.Parse(api.SetLabel)
	if err != nil {
		return nil, err
	}
	ours := cache.ByObject{Label: selector}
	base.Scheme = NewScheme()
	base.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Pod{}: ours, &corev1.ConfigMap{}: ours, &corev1.PersistentVolumeClaim{}: ours}
	if opts.Namespace != "" {
		base.Cache.DefaultNamespaces = map[string]cache.Config{opts.Namespace: {}}
	}

	mgr, err := middleware.NewManager(cfg, base, opts.Middleware) // was ctrl.NewManager(cfg, base)
	if err != nil {
		return nil, err
	}
	o := &operator{
		client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(),
		events: mgr.GetEventRecorder("reference-operator"),
		agents: agent.NewClient(opts.ActionTimeout),
		rules:  opts.rules,
	}
	return mgr, o.addControllers(mgr)
}

func (o *operator) addControllers(mgr ctrl.Manager) error {
	// A controller's own status write does not wake it, so a failure keeps its backoff.
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	with := func(workers int) *builder.Builder {
		return ctrl.NewControllerManagedBy(mgr).WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](5*time.Millisecond, maxBackoff),
		})
	}
	return errors.Join(
		with(workers).For(&api.InstanceSet{}, specChanged).
			Owns(&corev1.Pod{}).Owns(&api.Instance{}).Owns(&corev1.ConfigMap{}, specChanged).
			Owns(&corev1.PersistentVolumeClaim{}).
			Watches(&api.ComponentDefinition{}, wake(o, &api.InstanceSetList{}, func(set *api.InstanceSet, definition string) bool {
				return set.Spec.Definition == definition
			})).
			Complete(reconciler(o, o.reconcileSet)),

		with(workers).For(&api.Instance{}, specChanged).
			Owns(&corev1.Pod{}).
			Watches(&corev1.PersistentVolumeClaim{}, wake(o, &api.InstanceList{}, usesClaim)).
			Watches(&api.ComponentDefinition{}, wake(o, &api.InstanceList{}, func(instance *api.Instance, definition string) bool {
				return instance.Spec.Definition == definition
			})).
			Complete(reconciler(o, o.reconcileInstance)),

		// One worker, so that two requests never interleave their writes to a config.
		with(1).For(&api.OpsRequest{}, specChanged).
			Watches(&api.InstanceSet{}, wake(o, &api.OpsRequestList{}, func(request *api.OpsRequest, set string) bool {
				return request.Spec.InstanceSet == set && !finished(request)
			})).
			Complete(reconciler(o, o.reconcileRequest)),

		with(1).For(&api.ComponentVersion{}).
			Watches(&api.ComponentDefinition{}, wake(o, &api.ComponentVersionList{}, isCompatible)).
			Watches(&api.InstanceSet{}, wake(o, &api.ComponentVersionList{}, func(version *api.ComponentVersion, _ string) bool {
				return version.DeletionTimestamp != nil
			}), specChanged).
			Complete(reconciler(o, o.reconcileVersion)),
	)
}

// reconciler loads the object, and turns a conflict into a requeue as most operators do.
func reconciler[T client.Object](o *operator, run reconcileFunc[T]) reconcile.Reconciler {
	return reconcile.AsReconciler(o.client, run)
}

type reconcileFunc[T client.Object] func(context.Context, T) (ctrl.Result, error)

func (f reconcileFunc[T]) Reconcile(ctx context.Context, obj T) (ctrl.Result, error) {
	result, err := f(ctx, obj)
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: soon}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return result, nil
}

// wake queues the objects in the changed one's namespace that depend on its name.
func wake[T client.Object](o *operator, kind client.ObjectList, depends func(T, string) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
		list := kind.DeepCopyObject().(client.ObjectList)
		if err := o.cache.List(ctx, list, client.InNamespace(changed.GetNamespace())); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the dependents of a change")
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(T); depends(obj, changed.GetName()) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
			}
			return nil
		})
		return requests
	})
}
