package recorder

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/diff"
	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	maxReadLines = 64
	// informerPatience gives a controller that is still starting the time to declare the same watch.
	informerPatience = time.Second
)

// Read is a Get or a List. The caller fills the exported fields, then calls BeginRead and End.
type Read struct {
	Verb string
	GVK  kschema.GroupVersionKind
	// GoType is that of the object, or of a pointer to a list's item.
	GoType      reflect.Type
	Key         types.NamespacedName
	Subresource string
	// List holds a list's options.
	List *client.ListOptions
	// Live is set once a request has left for the API server.
	Live atomic.Bool

	// count is the number of objects read. End may be given fewer.
	count  int
	rec    *Recorder
	ctx    context.Context
	pass   *Pass
	start  time.Time
	outer  inFlight
	site   string
	unseen map[types.NamespacedName]unseenWrite
	awaits unseenWrite
}

// reading is what a reconcile has read.
type reading struct {
	lines       []byte
	count       int
	primaryRead bool
	sightings   []sighting
	// sighted is the bytes of the copies among them.
	sighted int
}

func (r *reading) readsText() schema.Reads {
	if r.count > maxReadLines {
		r.lines = schema.Read{Verb: "more", Count: r.count - maxReadLines}.Append(r.lines)
	}
	return schema.Reads(r.lines)
}

// BeginRead is called before a read. feed is the informer that may serve it, if one has started.
func (r *Recorder) BeginRead(ctx context.Context, read *Read, feed *history.Feed) {
	if r == nil {
		return
	}
	defer r.Guard()
	read.rec, read.ctx, read.pass, read.start = r, ctx, PassFrom(ctx), time.Now()
	pass := read.pass
	if pass == nil {
		return
	}
	// Our writes are looked up first: the cache may catch up between the read and a later look.
	switch {
	case feed == nil || feed.Failure.Load() != nil:
		read.site = CallSite() // This read may be the one that hangs.
	case read.Verb == schema.List:
		read.unseen = r.ledger.unseenBy(feed)
	default:
		read.awaits = r.ledger.unseenFor(read.GVK, read.Key)
	}
	pass.update(func() {
		read.outer, pass.inFlight = pass.inFlight, inFlight{verb: read.Verb, noun: read.GVK.Kind, site: read.site, read: read}
	})
}

// Saw is called with each object that was read, before End.
func (read *Read) Saw(obj client.Object) {
	if read.count++; isSecret(read.GVK) {
		read.pass.update(func() { read.pass.noteSecret(read.GVK, obj) })
	}
}

// End is called with what was read. feed served it, and is nil for a live read.
func (read *Read) End(feed *history.Feed, found []history.Version, response Response) {
	if read.rec == nil {
		return
	}
	defer read.rec.Guard()
	answered := response.Err == nil || apierrors.IsNotFound(response.Err)
	if pass := read.pass; pass != nil {
		isPrimary := read.Verb == schema.Get && read.Key == pass.key.NamespacedName && pass.controller.mayReconcile(read.GVK.GroupKind())
		pass.update(func() {
			pass.inFlight = read.outer
			if answered && read.Subresource == "" {
				pass.noteRead(read, feed, found, isPrimary)
			}
			if answered && feed != nil {
				pass.noteMissed(read, feed, found)
			}
		})
	}
	if answered && feed != nil {
		if feed.Failure.Load() != nil {
			feed.Failure.Store(nil) // It has synced after all.
		}
		read.announce(feed)
	}
	if read.Live.Load() || !answered {
		call := read.rec.begin(read.ctx, Request{Verb: read.Verb, GVK: read.GVK, Key: read.Key, Subresource: read.Subresource, Site: CallSite()})
		call.start, call.outer = read.start, read.outer
		if read.Verb == schema.Get && len(found) == 1 {
			response.Object = found[0].Object
		}
		call.End(response)
	}
}

// mayReconcile reports whether the controller's requests can name objects of a kind.
func (c *Controller) mayReconcile(kind kschema.GroupKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	watch := c.watches[kind]
	return c.kind.Empty() || c.kind == kind || watch != nil && watch.direct
}

func (p *Pass) noteRead(read *Read, feed *history.Feed, found []history.Version, isPrimary bool) {
	if p.count++; p.count <= maxReadLines {
		line := schema.Read{Verb: read.Verb, Kind: read.GVK.Kind, Namespace: clip(read.Key.Namespace), Name: clip(read.Key.Name), Count: read.count}
		if read.List != nil {
			line.Selector = clip(redact.Selector(read.List.LabelSelector, read.List.FieldSelector))
		} else if len(found) > 0 {
			line.Version = found[0].ResourceVersion()
		}
		if p.lines == nil {
			p.lines = make([]byte, 0, 512)
		}
		p.lines = line.Append(p.lines)
	}
	if isPrimary && !p.primaryRead {
		p.notePrimary(read.GVK.GroupKind(), feed, found)
	}
	if len(found) == 0 || read.List != nil {
		p.sight(read.GVK, read.Key, history.Version{}, false)
	}
	for _, version := range found {
		p.sight(read.GVK, client.ObjectKeyFromObject(version.Object), version, false)
		p.noteLagging(read.GVK.GroupKind(), version.Object)
	}
}

func (p *Pass) notePrimary(kind kschema.GroupKind, feed *history.Feed, found []history.Version) {
	p.primaryRead = true
	p.record.Object.Group, p.record.Object.Kind = kind.Group, kind.Kind
	if len(found) == 0 {
		p.record.Gone, p.gone = true, true
		return
	}
	obj := found[0].Object
	p.record.Object.UID, p.record.Version = string(obj.GetUID()), obj.GetResourceVersion()
	p.record.State = stateOf(obj)
	p.latest = primary{p.record.State, p.record.Version, feed}
	if !p.latest.Deleting {
		return
	}
	for _, name := range obj.GetFinalizers() {
		owner, _ := diff.Owner(found[0].ManagedFields(), `metadata.finalizers["`+name+`"]`)
		p.notes.Finalizers = appendNote(p.notes.Finalizers,
			schema.Finalizer{Name: clip(name), Manager: owner.Manager, Ours: p.rec.ledger.isOurs(owner.Manager)})
	}
}

func (p *Pass) noteLagging(kind kschema.GroupKind, obj client.Object) {
	// Only of the built-in workloads is it known that a missing observedGeneration is still to come.
	workload := kind.Group == "apps" && obj.GetGeneration() > 0
	if obj.GetGeneration() < 2 && !workload || p.record.Object.UID == "" || controllerUID(obj) != p.record.Object.UID {
		return
	}
	child := schema.Lagging{Object: identify(kind, obj), State: stateOf(obj)}
	for i, known := range p.notes.Lagging {
		if known.Object == child.Object {
			p.notes.Lagging = append(p.notes.Lagging[:i], p.notes.Lagging[i+1:]...)
			break
		}
	}
	if child.State.Behind() || workload && child.State.Observed == 0 && !isMetadataOnly(obj) {
		p.notes.Lagging = appendNote(p.notes.Lagging, child)
	}
}

func (p *Pass) noteMissed(read *Read, feed *history.Feed, found []history.Version) {
	check := func(w unseenWrite, saw history.Version) {
		if !w.missingFrom(feed, saw.Object) {
			return
		}
		object := schema.Object{Group: read.GVK.Group, Kind: read.GVK.Kind, Namespace: w.key.Namespace, Name: w.key.Name, UID: w.uid}
		p.notes.Missed = appendNote(p.notes.Missed, schema.Missed{
			Read: read.Verb, Object: object, Saw: saw.ResourceVersion(),
			Verb: w.verb, Wrote: w.version, Write: *w.cause(), Lag: read.start.Sub(w.at),
		})
	}
	if read.awaits.ownWrite != nil {
		check(read.awaits, append(found, history.Version{})[0])
	}
	if len(read.unseen) == 0 {
		return
	}
	for _, version := range found {
		key := client.ObjectKeyFromObject(version.Object)
		if w, ok := read.unseen[key]; ok {
			check(w, version)
			delete(read.unseen, key)
		}
	}
	for _, w := range read.unseen {
		if w.created != nil && w.version != "" && w.created.selectedBy(read.List) {
			check(w, history.Version{})
		}
	}
}

// announce records the informer that this read started, if it did.
func (read *Read) announce(feed *history.Feed) {
	if feed.Opened.Before(read.start) || !feed.Announced.CompareAndSwap(false, true) {
		return
	}
	record := schema.Informer{
		Object:       schema.Object{Group: read.GVK.Group, Kind: read.GVK.Kind, Namespace: clip(read.Key.Namespace), Name: clip(read.Key.Name)},
		MetadataOnly: feed.MetadataOnly, Objects: int64(feed.Len()), Site: CallSite(),
	}
	parent := context.Background()
	if read.pass != nil {
		record.Controller, parent = read.pass.controller.name, under(read.pass.span.SpanContext())
	}
	rec, start, end := read.rec, read.start, time.Now()
	rec.later(informerPatience, func() int { return 0 }, func(timeUp bool) bool {
		if record.Declared = feed.Declared.Load(); record.Declared || timeUp {
			rec.emit(parent, &record, start, end, "")
			return true
		}
		return false
	})
}
