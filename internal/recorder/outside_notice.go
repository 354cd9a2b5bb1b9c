package recorder

import (
	"cmp"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/rollout"
	"github.com/reconciletrace/reconciletrace/model"
)

// Notice is told of each version of an object that has no controller.
func (o *Outside) Notice(kind kschema.GroupKind, key types.NamespacedName) {
	o.noticing.Lock()
	defer o.noticing.Unlock()
	if len(o.noticed) < maxOpenOwners && o.rec.Readiness.Knows(kind) {
		o.noticed[object.Named(kind, key)] = true
	}
}

// adopt starts a rollout for each noticed object that is unfinished and whose status is the client's.
func (o *Outside) adopt(now time.Time) {
	o.noticing.Lock()
	noticed := o.noticed
	o.noticed = map[model.Object]bool{}
	o.noticing.Unlock()
	for key := range noticed {
		kind := kschema.GroupKind{Group: key.Group, Kind: key.Kind}
		obj, watched := o.rec.History.Current(kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		if !watched {
			o.Notice(kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name}) // The watch follows the list.
		}
		if obj == nil || len(o.open) >= maxOpenOwners || !o.vacate(key, object.Decoded(obj), now) {
			continue
		}
		v := history.Version{Object: object.Decoded(obj)}
		own := o.ownOf(kind, v, false)
		if wrote, _ := o.rec.wroteStatus(v); own.Condition == "" || own.Condition == model.Broken && o.reporters[kind] != "" || !own.Ours && !wrote {
			continue
		}
		own.Ours = true
		name := cmp.Or(o.reporters[kind], o.writer)
		open := &ownerRollout{
			Rollout: rollout.Start(&o.rollouts, name, object.Identify(kind, obj), now),
			owner:   history.Owner{Kind: kind, Key: client.ObjectKeyFromObject(obj), UID: obj.GetUID(), Generation: obj.GetGeneration()},
		}
		open.Found(own, now)
		o.open[key] = open
	}
}

// vacate ends an object's rollout if somebody has edited or deleted it since, and reports whether it has none.
func (o *Outside) vacate(key model.Object, obj client.Object, now time.Time) bool {
	if open := o.open[key]; open != nil && open.owner.UID != "" && (obj.GetGeneration() > open.owner.Generation || obj.GetDeletionTimestamp() != nil && !open.Own().Deleting) {
		open.Arrive(now, rollout.NewGeneration)
		delete(o.open, key)
	}
	return o.open[key] == nil
}
