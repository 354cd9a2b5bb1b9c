package outcome

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
)

// Unseen is a write that the cache may not show yet. Its Logged is nil where there is none.
type Unseen struct {
	*Logged
	created *newObject
	goType  reflect.Type
}

// newObject is enough of a created object to tell which lists should have held it.
type newObject struct {
	labels labels.Set
	owner  metav1.OwnerReference
}

// MissingFrom reports whether cached, which is nil where the cache has no such object, predates w.
func (w Unseen) MissingFrom(feed *history.Feed, cached client.Object) bool {
	same := cached != nil && string(cached.GetUID()) == w.UID
	switch {
	case w.Version == "":
		return same && cached.GetDeletionTimestamp() == nil
	case same:
		return history.Older(cached.GetResourceVersion(), w.Version)
	}
	return w.created != nil && !feed.Passed(types.UID(w.UID), w.Version)
}

// BelongsIn reports whether w created an object that a cached list should hold. Only the informer may
// run an index's function, so the one index that is recognised is the usual one, by owner.
func (w Unseen) BelongsIn(list *client.ListOptions) bool {
	if w.created == nil || w.Version == "" || list.Limit > 0 || list.Namespace != "" && list.Namespace != w.Key.Namespace {
		return false
	}
	if owner := w.created.owner; list.FieldSelector != nil {
		for _, term := range list.FieldSelector.Requirements() {
			if owner.Name == "" || !slices.Contains([]string{owner.Name, string(owner.UID), w.Key.Namespace + "/" + owner.Name}, term.Value) {
				return false
			}
		}
	}
	return list.LabelSelector == nil || list.LabelSelector.Matches(w.created.labels)
}

func (l *Log) expect(gvk kschema.GroupVersionKind, w Unseen) {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := l.unseen[gvk]
	if writes == nil {
		writes = map[types.NamespacedName]Unseen{}
		l.unseen[gvk] = writes
	}
	earlier, known := writes[w.Key]
	if known && earlier.UID == w.UID && w.created == nil {
		w.created = earlier.created
	}
	if known || len(writes) < maxUnseen {
		writes[w.Key] = w
	}
}

// UnseenFor returns the latest write to one object, until the cache is found to show it.
func (l *Log) UnseenFor(gvk kschema.GroupVersionKind, key types.NamespacedName) Unseen {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unseen[gvk][key]
}

// UnseenBy returns the writes that feed's store does not show yet, and forgets the others.
func (l *Log) UnseenBy(feed *history.Feed) map[types.NamespacedName]Unseen {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := l.unseen[feed.GVK]
	maps.DeleteFunc(writes, func(key types.NamespacedName, w Unseen) bool { return !w.MissingFrom(feed, feed.Current(key).Object) })
	if len(writes) == 0 {
		return nil
	}
	return maps.Clone(writes)
}

// ForgetSeen drops the writes that the cache shows by now, or never will.
func (l *Log) ForgetSeen(versions *history.History, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for gvk, writes := range l.unseen {
		maps.DeleteFunc(writes, func(key types.NamespacedName, w Unseen) bool {
			feed := versions.Best(gvk, w.goType)
			return now.Sub(w.At) > forgetUnseen || !w.MissingFrom(feed, feed.Current(key).Object)
		})
	}
}
