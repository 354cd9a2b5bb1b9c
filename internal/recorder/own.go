package recorder

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
)

// ownOf judges a rollout's own object. Ours is set only where this process has a finalizer on it.
func (r *Recorder) ownOf(kind kschema.GroupKind, v history.Version) rollout.Own {
	v.Object = object.Decoded(v.Object)
	own := rollout.Own{Status: r.Readiness.Of(kind, v.Object)}
	for _, owner := range v.Object.GetOwnerReferences() {
		own.Owners = append(own.Owners, string(owner.UID))
	}
	for _, name := range v.Object.GetFinalizers() {
		if own.Deleting && own.Finalizer == "" && r.judge.Log.Finalizer(name, v).Ours {
			own.Ours, own.Finalizer = true, object.Clip(name)
		}
	}
	return own
}

// wroteStatus reports whether managedFields name this process as the writer of a status, and whether they name anyone.
func (r *Recorder) wroteStatus(v history.Version) (ours, anyone bool) {
	writers := slices.DeleteFunc(slices.Clone(v.ManagedFields()), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource != "status" })
	return slices.ContainsFunc(writers, func(e metav1.ManagedFieldsEntry) bool { return r.judge.Log.IsOurs(e.Manager) }), len(writers) > 0
}

// own judges the object of a reconcile that has ended.
func (r *Reconcile) own() rollout.Own {
	if !r.latest.Known() {
		return rollout.Own{Gone: r.gone}
	}
	kind := kschema.GroupKind{Group: r.object.Group, Kind: r.object.Kind}
	own := r.rec.ownOf(kind, r.latest)
	own.Gone = r.gone
	if own.Ours = own.Ours || r.controller.writesStatus.Load() || r.rec.Readiness[kind] != nil; own.Ours || own.Condition == "" || own.Deleting {
		return own
	}
	// After a restart a stuck object may get no write. Its status is ours unless that is known to be
	// another program's, or may be another controller's.
	if readiness.IsCustom(kind) && len(r.rec.controllersOf(kind)) == 1 {
		ours, anyone := r.rec.wroteStatus(r.latest)
		own.Ours = ours || !anyone
	}
	return own
}

func (r *Recorder) controllersOf(kind kschema.GroupKind) []*Controller {
	return slices.DeleteFunc(r.allControllers(), func(c *Controller) bool { return c.Queue.Kind() != kind })
}
