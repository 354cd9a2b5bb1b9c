package reads

import (
	"reflect"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/model"
)

// NoteOthers compares what a controller's reconcile, begun at start, read with what the key's previous
// one left. It leaves each change's Delivery to the caller.
func (s *Set) NoteOthers(judge *outcome.Judge, previous Previous, controller string, start time.Time) {
	for _, now := range s.seen {
		then, looked := lookedFor(previous.seen, now)
		if !looked || !now.read || !now.first.Known() || len(s.Notes.Others) >= maxNotes {
			continue
		}
		if change, found := changed(judge, now.gvk, then.last, now.first, controller, start); found {
			s.Notes.Others = append(s.Notes.Others, change)
		}
	}
	for _, then := range previous.seen {
		now, looked := lookedFor(s.seen, then)
		if looked && now.read && !now.first.Known() && then.last.Known() && removedByOther(judge, then.gvk, then.last.Object) {
			s.Notes.Others = appendNote(s.Notes.Others,
				model.OthersChange{Object: new(object.Identify(then.gvk.GroupKind(), then.last.Object)), From: then.last.ResourceVersion()})
		}
	}
}

// lookedFor returns what a reconcile saw of an object, or the list that did not hold it.
func lookedFor(all []seen, wanted seen) (_ seen, looked bool) {
	found := find(all, wanted.gvk, wanted.key)
	for _, namespace := range []string{wanted.key.Namespace, ""} {
		if found == nil && len(all) < maxSeen {
			found = find(all, wanted.gvk, types.NamespacedName{Namespace: namespace})
		}
	}
	if found == nil || found.lost {
		return seen{}, false
	}
	return *found, true
}

func changed(judge *outcome.Judge, gvk kschema.GroupVersionKind, from, to history.Version, controller string, start time.Time) (change model.OthersChange, found bool) {
	if change.From, change.To = from.ResourceVersion(), to.ResourceVersion(); !history.Older(change.From, change.To) {
		return change, false
	}
	uid := to.Object.GetUID()
	if own := judge.Log.Author(outcome.VersionID{UID: string(uid), Version: change.To}, false); own != nil && own.Controller == controller {
		return change, false
	}
	if feed := judge.History.Best(gvk, reflect.TypeOf(to.Object)); feed != nil {
		if arrival := feed.Arrival(uid, change.To); !arrival.Arrived.IsZero() {
			to.Fields, change.Age = arrival.Fields, start.Sub(arrival.Arrived)
		}
	}
	if change.Object = new(object.Identify(gvk.GroupKind(), to.Object)); from.Known() {
		change.Changes = judge.Between(gvk.Kind, from, to)
	}
	return change, !from.Known() || len(change.Changes) > 0
}

func removedByOther(judge *outcome.Judge, gvk kschema.GroupVersionKind, then client.Object) bool {
	if then.GetDeletionTimestamp() != nil || judge.Log.Author(outcome.VersionID{UID: string(then.GetUID())}, true) != nil {
		return false
	}
	feed := judge.History.Best(gvk, reflect.TypeOf(then))
	if feed == nil {
		return true
	}
	// Without the event, the cache is only behind our own create. It may hold a replacement by now.
	current := feed.Current(client.ObjectKeyFromObject(then))
	return feed.Passed(then.GetUID(), then.GetResourceVersion()) && (!current.Known() || current.Object.GetUID() != then.GetUID())
}
