package reconcilers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

const (
	// soon is when to reconcile again where there is no event to wait for.
	soon = 10 * time.Millisecond
	// cacheLag bounds the wait for a write to reach the cache. Past it, an action may be repeated.
	cacheLag = 5 * time.Second
)

// commit makes the planned writes. One that fails does not keep the others back: they may record
// actions that have already run.
func (p *pass) commit(ctx context.Context) error {
	var errs []error
	for _, write := range p.writes {
		errs = append(errs, write(ctx))
	}
	return errors.Join(errs...)
}

func (o *operator) create(ctx context.Context, obj client.Object) error {
	if err := o.client.Create(ctx, obj); err != nil {
		return err
	}
	o.awaitCache(ctx, obj, func(cached client.Object) bool { return cached != nil })
	return nil
}

// update writes want, a changed copy of live. The code is the same with and without
// --patch-metadata: the middleware decides what is sent.
func (o *operator) update(ctx context.Context, live, want client.Object) error {
	if equality.Semantic.DeepEqual(live, want) {
		return nil
	}
	// A patch that passed another writer leaves want at its old version, so look for the change too.
	labels, annotations := changed(live.GetLabels(), want.GetLabels()), changed(live.GetAnnotations(), want.GetAnnotations())
	if err := o.client.Update(ctx, want); err != nil {
		return err
	}
	o.awaitCache(ctx, want, func(cached client.Object) bool {
		return cached == nil || caughtUp(cached, want) &&
			len(changed(cached.GetLabels(), labels))+len(changed(cached.GetAnnotations(), annotations)) == 0 &&
			controllerutil.ContainsFinalizer(cached, api.Finalizer) == controllerutil.ContainsFinalizer(want, api.Finalizer)
	})
	return nil
}

// updateSubresource writes "status" or "resize".
func (o *operator) updateSubresource(ctx context.Context, name string, obj client.Object) error {
	if err := o.client.SubResource(name).Update(ctx, obj); err != nil {
		return err
	}
	o.awaitCache(ctx, obj, func(cached client.Object) bool { return cached == nil || caughtUp(cached, obj) })
	return nil
}

// setConfig replaces one config of a set, so that fields which a chart applied stay the chart's. It is
// guarded by the generation: a lock on the resourceVersion would lose to every status write of a rollout.
func (o *operator) setConfig(ctx context.Context, set *api.InstanceSet, i int, config api.Config) error {
	if equality.Semantic.DeepEqual(set.Spec.Configs[i], config) {
		return nil
	}
	value, err := json.Marshal(config)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/metadata/generation","value":%d},`+
		`{"op":"replace","path":"/spec/configs/%d","value":%s}]`, set.UID, set.Generation, i, value)
	if err := o.client.Patch(ctx, set, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return err
	}
	o.awaitCache(ctx, set, func(cached client.Object) bool { return cached == nil || caughtUp(cached, set) })
	return nil
}

func (o *operator) delete(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := o.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}); err != nil {
		return client.IgnoreNotFound(err)
	}
	o.awaitCache(ctx, obj, func(cached client.Object) bool { return cached == nil || cached.GetDeletionTimestamp() != nil })
	return nil
}

// awaitCache waits until the cache shows a write, so that the next reconcile does not plan it, and
// run its action, again. seen gets nil where the cache does not hold the object.
func (o *operator) awaitCache(ctx context.Context, obj client.Object, seen func(cached client.Object) bool) {
	cached := obj.DeepCopyObject().(client.Object)
	_ = wait.PollUntilContextTimeout(ctx, time.Millisecond, cacheLag, true, func(ctx context.Context) (bool, error) {
		err := o.cache.Get(ctx, client.ObjectKeyFromObject(obj), cached)
		if apierrors.IsNotFound(err) || err == nil && cached.GetUID() != obj.GetUID() {
			return seen(nil), nil
		}
		return err == nil && seen(cached), err
	})
}

func caughtUp(cached, written client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written.GetResourceVersion())
	return err != nil || order >= 0
}

// changed returns the entries of after that before lacks.
func changed(before, after map[string]string) map[string]string {
	result := map[string]string{}
	for key, value := range after {
		if old, present := before[key]; !present || old != value {
			result[key] = value
		}
	}
	return result
}
