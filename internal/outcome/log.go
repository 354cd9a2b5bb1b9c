package outcome

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/otel/trace"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/model"
)

const (
	loggedWrites = 4096
	maxUnseen    = 1024
	// maxNames bounds the field managers and the finalizers that are known as ours.
	maxNames        = 64
	deletedPodBytes = 2 << 20
	// forgetUnseen bounds the memory of a write that the cache's selector keeps out for good.
	forgetUnseen = time.Minute
)

// VersionID is one version of one object. With no Version it stands for the object's deletion.
type VersionID struct{ UID, Version string }

// Logged is a write of this process that changed something.
type Logged struct {
	VersionID
	Verb, Controller string
	Key              types.NamespacedName
	Span             trace.SpanContext
	At               time.Time

	writer writer
	// passed is true where the write left its caller with the old resourceVersion on purpose.
	passed bool
}

// writer is a field manager and the subresource that it wrote through.
type writer struct{ manager, subresource string }

// Cause names the write's span.
func (w *Logged) Cause() *model.Cause {
	return &model.Cause{Controller: w.Controller, TraceID: w.Span.TraceID().String(), SpanID: w.Span.SpanID().String()}
}

// deletedPod is one that this process deleted.
type deletedPod struct {
	pod   client.Object
	write *Logged
}

// Log remembers this process's latest writes.
type Log struct {
	mu          sync.Mutex
	byVersion   *simplelru.LRU[VersionID, *Logged]
	byObject    *simplelru.LRU[string, *Logged]
	deletedPods *history.Budget[types.NamespacedName, deletedPod]
	unseen      map[kschema.GroupVersionKind]map[types.NamespacedName]Unseen
	managers    map[string]bool
	// finalizers gives the controller that adds or removes each, by its path.
	finalizers map[string]string
}

// NewLog starts a log for a process whose default field manager is the given one.
func NewLog(manager string) *Log {
	l := &Log{
		deletedPods: history.NewBudget[types.NamespacedName, deletedPod](deletedPodBytes, nil),
		unseen:      map[kschema.GroupVersionKind]map[types.NamespacedName]Unseen{},
		managers:    map[string]bool{manager: true},
		finalizers:  map[string]string{},
	}
	l.byVersion, _ = simplelru.NewLRU[VersionID, *Logged](loggedWrites, nil) // It fails only for a size below one.
	l.byObject, _ = simplelru.NewLRU[string, *Logged](loggedWrites, nil)
	return l
}

// AddManager notes a field manager that this process writes under.
func (l *Log) AddManager(manager string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.managers) < maxNames {
		l.managers[manager] = true
	}
}

func (l *Log) add(w *Logged) {
	l.AddManager(w.writer.manager)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byVersion.Add(w.VersionID, w)
	if w.Version != "" {
		l.byObject.Add(w.UID, w)
	}
}

// Author returns the write that made a version, or nil. A deletion's event has a version that no
// response showed, so it joins by UID alone.
func (l *Log) Author(v VersionID, deletion bool) *Logged {
	l.mu.Lock()
	defer l.mu.Unlock()
	write, _ := l.byVersion.Peek(v)
	if write == nil && deletion {
		write, _ = l.byVersion.Peek(VersionID{UID: v.UID})
	}
	return write
}

func (l *Log) latest(uid string) *Logged {
	l.mu.Lock()
	defer l.mu.Unlock()
	write, _ := l.byObject.Peek(uid)
	return write
}

// IsOurs reports whether this process writes under a field manager.
func (l *Log) IsOurs(manager string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return manager != "" && l.managers[manager]
}

func (l *Log) noteFinalizers(controller string, intent model.Changes) {
	for _, change := range intent {
		if controller != "" && model.Under(change.Path, "metadata.finalizers") {
			l.mu.Lock()
			if _, known := l.finalizers[change.Path]; !known && len(l.finalizers) < maxNames {
				l.finalizers[change.Path] = controller
			}
			l.mu.Unlock()
		}
	}
}

// Finalizer says whose one of an object's finalizers is.
func (l *Log) Finalizer(name string, of history.Version) model.Finalizer {
	finalizer := model.Finalizer{Name: object.Clip(name)}
	owner, _ := diff.Owner(of.ManagedFields(), finalizer.Path())
	finalizer.Manager, finalizer.Ours = owner.Manager, l.IsOurs(owner.Manager)
	l.mu.Lock()
	defer l.mu.Unlock()
	finalizer.Controller = l.finalizers[finalizer.Path()]
	return finalizer
}

// keepDeleted keeps a Pod under each name that its replacement may be created by.
func (l *Log) keepDeleted(pod client.Object, write *Logged) {
	bytes := history.Version{Object: pod}.Bytes() // The informer is about to let go of it.
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range []string{pod.GetName(), pod.GetGenerateName()} {
		if name != "" {
			l.deletedPods.Put(types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}, deletedPod{pod, write}, bytes)
		}
	}
}

func (l *Log) takeDeleted(key types.NamespacedName) (deletedPod, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	deleted, found := l.deletedPods.Get(key)
	l.deletedPods.Remove(key)
	return deleted, found
}
