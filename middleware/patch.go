package middleware

import (
	"net/http"
	"reflect"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/metapatch"
	"github.com/reconciletrace/reconciletrace/internal/metrics"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

// KeepLock is an Update option for a metadata change that rests on more of the object than the keys
// that it changes. Under --patch-metadata the write then conflicts with any other, as an Update
// does. Otherwise it has no effect.
var KeepLock client.UpdateOption = keepLock{}

type keepLock struct{}

func (keepLock) ApplyToUpdate(*client.UpdateOptions) {}

// patcher sends metadata-only Updates as patches. Its caller cannot tell one that passed a rival from
// an Update that the rival followed.
type patcher struct {
	*instance
	client client.Client
	// forbidden holds the GroupKinds that this client may update but not patch.
	forbidden sync.Map
}

type objectVersion struct {
	uid             types.UID
	resourceVersion string
}

// outgrown holds the versions from which a patch has, or may have, stored a change without giving
// its caller a new resourceVersion. An object that names one may or may not hold that change, so the
// version is no base. The set is the process's, because objects outlive reconciles and clients.
var outgrown, _ = lru.New[objectVersion, struct{}](1 << 14) // It fails only for a size below one.

func (p *patcher) update(w *write, obj client.Object, opts []client.UpdateOption) error {
	version := objectVersion{obj.GetUID(), obj.GetResourceVersion()}
	plan := p.plan(w, obj, version, opts)
	if plan == nil {
		return p.client.Update(w.ctx, obj, opts...)
	}
	err := p.send(w, plan, obj, patchOptions(opts))
	if cannotPatch(err) || apierrors.IsNotFound(err) { // An Update creates some kinds.
		return p.fallBack(w, obj, opts, err)
	}
	if w.passed != nil || err != nil && !refused(err) {
		outgrown.Add(version, struct{}{})
		w.scope.bases.Forget(version.uid)
	}
	metrics.Patches.WithLabelValues(w.response.Substitute).Inc()
	return err
}

// plan returns nil where the Update must go as it is.
func (p *patcher) plan(w *write, obj client.Object, version objectVersion, opts []client.UpdateOption) *metapatch.Plan {
	defer w.scope.rec.Guard()
	if _, forbidden := p.forbidden.Load(w.gvk.GroupKind()); forbidden || !w.base.Known() || w.dryRun || !w.base.Sent && outgrown.Contains(version) {
		return nil
	}
	locked := slices.ContainsFunc(opts, func(o client.UpdateOption) bool { _, ok := o.(keepLock); return ok })
	return metapatch.New(w.gvk, w.base.Object, obj, locked)
}

// send tries the locked patch, which lands unless there is a rival, and then the guarded ones. Where
// the rival is known already it starts with those, and ends with the locked one for its true 409.
func (p *patcher) send(w *write, plan *metapatch.Plan, obj client.Object, opts *client.PatchOptions) error {
	locked := sync.OnceValue(func() error { return p.client.Patch(w.ctx, obj, plan.Locked, opts) })
	w.response.Substitute = "locked"
	if !p.knowsRival(w, obj) && !apierrors.IsConflict(locked()) {
		return locked()
	}
	for _, patch := range plan.Guarded() {
		// The answer holds the rival's change, which the caller must not get under its old resourceVersion.
		scratch, _ := obj.DeepCopyObject().(client.Object)
		err := p.client.Patch(w.ctx, scratch, patch, opts)
		if err == nil {
			w.passed = scratch
		}
		if err == nil || !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) && !apierrors.IsRequestEntityTooLargeError(err) {
			w.response.Substitute = "guarded" // A failed test is a bare 422, and tests of content can be large.
			return err
		}
	}
	return locked()
}

func (p *patcher) knowsRival(w *write, obj client.Object) bool {
	feed := p.history.Best(w.gvk, reflect.TypeOf(obj))
	if w.base.Sent || feed == nil {
		return w.base.Sent
	}
	current := feed.Current(client.ObjectKeyFromObject(obj))
	return history.Older(obj.GetResourceVersion(), current.ResourceVersion()) && current.Object.GetUID() == obj.GetUID()
}

// fallBack sends the caller's own Update, after a patch was refused for being a patch.
func (p *patcher) fallBack(w *write, obj client.Object, opts []client.UpdateOption, refusal error) error {
	w.response.Substitute = ""
	metrics.Patches.WithLabelValues("fallback").Inc()
	err := p.client.Update(w.ctx, obj, opts...)
	if cannotPatch(refusal) && (err == nil || apierrors.IsConflict(err)) {
		if _, known := p.forbidden.LoadOrStore(w.gvk.GroupKind(), true); !known {
			p.log.Info("Sending Updates, since the patch verb is not granted or not served", "kind", w.gvk.GroupKind().String())
		}
	}
	return err
}

// cannotPatch is false for a refusal by admission, which an Update would meet too.
func cannotPatch(err error) bool {
	return apierrors.IsForbidden(err) && redact.Failure(err).RBAC || apierrors.IsMethodNotSupported(err) || apierrors.IsUnsupportedMediaType(err)
}

// refused reports whether an error shows that nothing was stored.
func refused(err error) bool {
	code := redact.Failure(err).Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError
}

func patchOptions(opts []client.UpdateOption) *client.PatchOptions {
	update := new(client.UpdateOptions).ApplyOptions(opts).AsUpdateOptions()
	return &client.PatchOptions{FieldManager: update.FieldManager, FieldValidation: update.FieldValidation}
}
