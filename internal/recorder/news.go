package recorder

import (
	"reflect"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	// maxSightings bounds the objects that a key remembers from one reconcile to the next.
	maxSightings = 32
	// handlerGrace is how long a second handler of one kind may trail the first.
	handlerGrace = 50 * time.Millisecond
)

// sighting is one object as a reconcile first read it and as it last saw it. Both are pointers;
// they are diffed only when a later reconcile that did something finds the object changed.
// One with no name stands for a list.
type sighting struct {
	gvk kschema.GroupVersionKind
	key types.NamespacedName
	// first and last are nil where the object was not found.
	first, last client.Object
	// read is false where the reconcile wrote the object without reading it.
	read bool
}

func (p *Pass) sight(gvk kschema.GroupVersionKind, key types.NamespacedName, version history.Version, written bool) {
	if known := findSighting(p.sightings, gvk, key); known != nil {
		if known.last == nil || version.Known() && history.Older(known.last.GetResourceVersion(), version.ResourceVersion()) {
			known.last = version.Object
		}
		return
	}
	if p.sightings == nil {
		p.sightings = make([]sighting, 0, 4)
	}
	if len(p.sightings) < maxSightings {
		p.sightings = append(p.sightings, sighting{gvk, key, version.Object, version.Object, !written})
	}
}

func findSighting(sightings []sighting, gvk kschema.GroupVersionKind, key types.NamespacedName) *sighting {
	for i := range sightings {
		if s := &sightings[i]; s.key == key && s.gvk == gvk {
			return s
		}
	}
	return nil
}

// gatherNews compares what the finished reconcile read with what the previous one left.
func (p *Pass) gatherNews() {
	if p.writes+p.actions > 0 && p.span.IsRecording() {
		p.compareAll(p.controller.recall(p.key))
	}
	for i := range p.sightings {
		p.sightings[i].first = nil
	}
	p.controller.remember(p)
}

func (p *Pass) compareAll(previous []sighting) {
	for _, now := range p.sightings {
		if then, looked := lookedFor(previous, now); looked && now.read && now.first != nil {
			p.compare(now.gvk, then.last, now.first)
		}
	}
	for _, then := range previous {
		if now, looked := lookedFor(p.sightings, then); looked && now.read && now.first == nil && then.last != nil {
			p.noteRemoved(then.gvk, then.last)
		}
	}
}

// lookedFor returns a reconcile's sighting of an object, or of the list that did not hold it.
func lookedFor(sightings []sighting, object sighting) (_ sighting, looked bool) {
	found := findSighting(sightings, object.gvk, object.key)
	for _, namespace := range []string{object.key.Namespace, ""} {
		if found == nil && len(sightings) < maxSightings {
			found = findSighting(sightings, object.gvk, types.NamespacedName{Namespace: namespace})
		}
	}
	if found == nil {
		return sighting{}, false
	}
	return *found, true
}

func (p *Pass) noteRemoved(gvk kschema.GroupVersionKind, then client.Object) {
	news := schema.News{Object: identify(gvk.GroupKind(), then), From: then.GetResourceVersion()}
	if then.GetDeletionTimestamp() != nil || p.rec.ledger.author(ownVersion{uid: news.Object.UID}, true) != nil {
		return
	}
	if feed := p.rec.History.Best(gvk, reflect.TypeOf(then)); feed != nil {
		// Without the event, the cache is only behind our own create. It may hold a replacement by now.
		current := feed.Current(client.ObjectKeyFromObject(then))
		if !feed.Passed(then.GetUID(), news.From) || current.Known() && current.Object.GetUID() == then.GetUID() {
			return
		}
	}
	news.Delivery = p.controller.delivery(p, gvk.GroupKind(), news)
	p.notes.News = appendNote(p.notes.News, news)
}

func (c *Controller) recall(key Key) []sighting {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, _ := c.previous.Peek(key)
	return previous
}

func (c *Controller) remember(pass *Pass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pass.gone {
		c.previous.Remove(pass.key)
	} else {
		c.previous.Add(pass.key, pass.sightings)
	}
}

func (p *Pass) compare(gvk kschema.GroupVersionKind, then, now client.Object) {
	from, to := history.Version{Object: then}, history.Version{Object: now}
	if len(p.notes.News) >= maxNotes || !history.Older(from.ResourceVersion(), to.ResourceVersion()) {
		return
	}
	news := schema.News{Object: identify(gvk.GroupKind(), now), From: from.ResourceVersion(), To: to.ResourceVersion()}
	if own := p.rec.ledger.author(ownVersion{news.Object.UID, news.To}, false); own != nil && own.controller == p.controller.name {
		return
	}
	if feed := p.rec.History.Best(gvk, reflect.TypeOf(now)); feed != nil {
		arrival := feed.Arrival(now.GetUID(), news.To)
		if !arrival.Arrived.IsZero() {
			to.Fields, news.Age = arrival.Fields, p.start.Sub(arrival.Arrived)
		}
		if then != nil && reflect.TypeOf(then) == reflect.TypeOf(now) && arrival.Fields != nil {
			from.Object = feed.AsCached(then) // A write's response holds what the cache hides.
		}
	}
	if then != nil {
		if news.Changes, _ = p.rec.theirChanges(gvk.Kind, from, to); len(news.Changes) == 0 {
			return
		}
	}
	news.Delivery = p.controller.delivery(p, gvk.GroupKind(), news)
	p.notes.News = append(p.notes.News, news)
}

func (c *Controller) delivery(pass *Pass, kind kschema.GroupKind, news schema.News) schema.Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	watch, next := c.watches[kind], &pass.state.wakeUp
	switch {
	case pass.wakeUp.names(news.Object.UID):
		return schema.Enqueued
	case len(c.watches) == 0:
		return "" // The controller's watches are not visible.
	case watch == nil:
		return schema.Unwatched
	case pass.wakeUp.overflowed || next.overflowed || next.names(news.Object.UID):
		return ""
	case watch.handlers > 1 && news.Age != 0 && news.Age+pass.end.Sub(pass.start) < handlerGrace:
		return ""
	}
	if handled := watch.handled.Load(); handled == nil || history.Older(*handled, news.To) || !history.Older(news.From, *handled) {
		return ""
	}
	return schema.Ignored
}
