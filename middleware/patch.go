package middleware

import (
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/metapatch"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
)

// KeepLock is an Update option for a metadata change that rests on more of the object than the keys
// that it changes. Under --patch-metadata the write then conflicts with any other, as an Update
// does. Otherwise it has no effect.
var KeepLock client.UpdateOption = keepLock{}

type keepLock struct{}

func (keepLock) ApplyToUpdate(*client.UpdateOptions) {}

// patcher sends metadata-only Updates as patches.
type patcher struct {
	*instance
	client client.Client
	// forbidden holds the GroupKinds that this client may update but not patch.
	forbidden sync.Map
}

func (p *patcher) update(w *write, obj client.Object, opts []client.UpdateOption) error {
	plan := p.plan(w, obj, opts)
	if plan == nil {
		return p.client.Update(w.ctx, obj, opts...)
	}
	var err error
	for _, patch := range plan.Patches {
		if err = p.client.Patch(w.ctx, obj, patch, patchOptions(opts)); !apierrors.IsInvalid(err) {
			break // A failed test is a bare 422.
		}
	}
	if !needsUpdate(err, plan.Locked) {
		w.response.Substitute = plan.Name()
		w.response.Passed = err == nil && p.passed(w, plan, obj)
		metrics.Patches.WithLabelValues(plan.Name()).Inc()
		return err
	}

	// The caller gets the server's true answer to its own request.
	metrics.Patches.WithLabelValues("fallback").Inc()
	updateErr := p.client.Update(w.ctx, obj, opts...)
	if (apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)) && (updateErr == nil || apierrors.IsConflict(updateErr)) {
		if _, known := p.forbidden.LoadOrStore(w.gvk.GroupKind(), true); !known {
			p.log.Info("Sending Updates, since the patch verb is not granted", "kind", w.gvk.GroupKind().String())
		}
	}
	return updateErr
}

// plan returns nil where the Update must go as it is.
func (p *patcher) plan(w *write, obj client.Object, opts []client.UpdateOption) *metapatch.Plan {
	defer w.scope.rec.Guard()
	if _, forbidden := p.forbidden.Load(w.gvk.GroupKind()); forbidden || !w.base.Known() || w.dryRun {
		return nil
	}
	locked := slices.ContainsFunc(opts, func(o client.UpdateOption) bool { _, ok := o.(keepLock); return ok })
	return metapatch.New(w.gvk, w.base.Object, obj, locked)
}

// passed reports whether the patched object holds another writer's change. In doubt, it does.
func (p *patcher) passed(w *write, plan *metapatch.Plan, response client.Object) (passed bool) {
	if plan.Locked {
		return false
	}
	if w.base.ResourceVersion() != w.oldVersion {
		return true // An earlier patch did, and the caller has not read the object since.
	}
	passed = true
	defer w.scope.rec.Guard()
	if feed := p.history.Exact(w.gvk, reflect.TypeOf(response)); feed != nil && w.base.Transformed {
		return !plan.Explains(response) && !plan.Explains(feed.AsCached(response))
	}
	return !plan.Explains(response)
}

// needsUpdate reports whether the server refused the patch where it might not refuse the Update in
// the same way. After any other error the patch may have landed, or the Update would fare no better.
func needsUpdate(err error, locked bool) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsUnsupportedMediaType(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsConflict(err) && !locked
}

func patchOptions(opts []client.UpdateOption) *client.PatchOptions {
	update := new(client.UpdateOptions).ApplyOptions(opts).AsUpdateOptions()
	return &client.PatchOptions{FieldManager: update.FieldManager, FieldValidation: update.FieldValidation}
}
