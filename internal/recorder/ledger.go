package recorder

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	ledgerSize     = 4096
	maxUnseen      = 1024
	maxManagers    = 64
	tombstoneBytes = 2 << 20
	// forgetUnseen bounds the memory of a write that the cache's selector keeps out for good.
	forgetUnseen = time.Minute
)

// ownVersion is one version of one object. With no version it stands for the object's deletion.
type ownVersion struct{ uid, version string }

// ownWrite is a write of this process that changed something.
type ownWrite struct {
	ownVersion
	verb, controller string
	writer
	key  types.NamespacedName
	span trace.SpanContext
	at   time.Time
	// passed is true where the write left its caller with the old resourceVersion on purpose.
	passed bool
}

func (w *ownWrite) cause() *schema.Cause {
	return &schema.Cause{Controller: w.controller, TraceID: w.span.TraceID().String(), SpanID: w.span.SpanID().String()}
}

// unseenWrite is a write that the cache may not show yet.
type unseenWrite struct {
	*ownWrite
	created *newObject
	goType  reflect.Type
}

// newObject is enough of a created object to tell which lists should have held it.
type newObject struct {
	namespace string
	labels    labels.Set
	owner     metav1.OwnerReference
}

func describeNew(obj client.Object) *newObject {
	return &newObject{obj.GetNamespace(), obj.GetLabels(), ptr.Deref(metav1.GetControllerOfNoCopy(obj), metav1.OwnerReference{})}
}

// selectedBy reports whether a cached list should hold the object. Only the informer may run an
// index's function, so the one index that is recognised is the usual one, by owner.
func (o *newObject) selectedBy(list *client.ListOptions) bool {
	if list.Limit > 0 || list.Namespace != "" && list.Namespace != o.namespace {
		return false
	}
	if list.FieldSelector != nil {
		for _, term := range list.FieldSelector.Requirements() {
			if o.owner.Name == "" || !slices.Contains([]string{o.owner.Name, string(o.owner.UID), o.namespace + "/" + o.owner.Name}, term.Value) {
				return false
			}
		}
	}
	return list.LabelSelector == nil || list.LabelSelector.Matches(o.labels)
}

// missingFrom reports whether cached, which is nil where the cache has no such object, predates w.
func (w unseenWrite) missingFrom(feed *history.Feed, cached client.Object) bool {
	same := cached != nil && string(cached.GetUID()) == w.uid
	switch {
	case w.version == "":
		return same && cached.GetDeletionTimestamp() == nil
	case same:
		return history.Older(cached.GetResourceVersion(), w.version)
	}
	return w.created != nil && !feed.Passed(types.UID(w.uid), w.version)
}

// tombstone is a Pod that this process deleted.
type tombstone struct {
	pod   client.Object
	write *ownWrite
}

// ledger remembers this process's latest writes.
type ledger struct {
	mu         sync.Mutex
	byVersion  *simplelru.LRU[ownVersion, *ownWrite]
	byObject   *simplelru.LRU[string, *ownWrite]
	tombstones *history.Budget[types.NamespacedName, tombstone]
	unseen     map[kschema.GroupVersionKind]map[types.NamespacedName]unseenWrite
	managers   map[string]bool
}

func newLedger(manager string) *ledger {
	return &ledger{
		byVersion:  newLRU[ownVersion, *ownWrite](ledgerSize),
		byObject:   newLRU[string, *ownWrite](ledgerSize),
		tombstones: history.NewBudget[types.NamespacedName, tombstone](tombstoneBytes, nil),
		unseen:     map[kschema.GroupVersionKind]map[types.NamespacedName]unseenWrite{},
		managers:   map[string]bool{manager: true},
	}
}

func (l *ledger) add(w *ownWrite) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byVersion.Add(w.ownVersion, w)
	if w.version != "" {
		l.byObject.Add(w.uid, w)
	}
	if len(l.managers) < maxManagers {
		l.managers[w.manager] = true
	}
}

// author returns the write that made a version, or nil. A deletion's event has a version that no
// response showed, so it joins by UID alone.
func (l *ledger) author(v ownVersion, deletion bool) *ownWrite {
	l.mu.Lock()
	defer l.mu.Unlock()
	write, _ := l.byVersion.Peek(v)
	if write == nil && deletion {
		write, _ = l.byVersion.Peek(ownVersion{uid: v.uid})
	}
	return write
}

func (l *ledger) latest(uid string) *ownWrite {
	l.mu.Lock()
	defer l.mu.Unlock()
	write, _ := l.byObject.Peek(uid)
	return write
}

func (l *ledger) isOurs(manager string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return manager != "" && l.managers[manager]
}

// bury keeps a deleted Pod under each name that its replacement may be created by.
func (l *ledger) bury(pod client.Object, write *ownWrite) {
	bytes := history.Version{Object: pod}.Bytes() // The informer is about to let go of it.
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range []string{pod.GetName(), pod.GetGenerateName()} {
		if name != "" {
			l.tombstones.Put(types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}, tombstone{pod, write}, bytes)
		}
	}
}

func (l *ledger) exhume(key types.NamespacedName) (tombstone, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	grave, found := l.tombstones.Get(key)
	l.tombstones.Remove(key)
	return grave, found
}

func (l *ledger) expect(gvk kschema.GroupVersionKind, w unseenWrite) {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := l.unseen[gvk]
	if writes == nil {
		writes = map[types.NamespacedName]unseenWrite{}
		l.unseen[gvk] = writes
	}
	earlier, known := writes[w.key]
	if earlier.ownWrite != nil && earlier.uid == w.uid && w.created == nil {
		w.created = earlier.created
	}
	if known || len(writes) < maxUnseen {
		writes[w.key] = w
	}
}

func (l *ledger) unseenFor(gvk kschema.GroupVersionKind, key types.NamespacedName) unseenWrite {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unseen[gvk][key]
}

// unseenBy returns the writes that feed's store does not show yet, and forgets the others.
func (l *ledger) unseenBy(feed *history.Feed) map[types.NamespacedName]unseenWrite {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := l.unseen[feed.GVK]
	maps.DeleteFunc(writes, func(key types.NamespacedName, w unseenWrite) bool {
		return !w.missingFrom(feed, feed.Current(key).Object)
	})
	if len(writes) == 0 {
		return nil
	}
	return maps.Clone(writes)
}

func (l *ledger) forgetSeen(versions *history.History, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for gvk, writes := range l.unseen {
		maps.DeleteFunc(writes, func(key types.NamespacedName, w unseenWrite) bool {
			feed := versions.Best(gvk, w.goType)
			return now.Sub(w.at) > forgetUnseen || !w.missingFrom(feed, feed.Current(key).Object)
		})
	}
}
