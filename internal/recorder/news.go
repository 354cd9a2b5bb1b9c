package recorder

import (
	"reflect"
	"time"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// handlerGrace is how long a second handler of one kind may trail the first.
const handlerGrace = 50 * time.Millisecond

// gatherNews compares what the finished reconcile read with what the previous one left.
func (p *Pass) gatherNews() {
	key := memoryKey{p.controller, p.key}
	previous := p.rec.memory.take(key)
	if p.writes+p.actions > 0 && p.span.IsRecording() {
		p.compareAll(previous)
	}
	if !p.gone {
		p.rec.memory.keep(key, p.sightings)
	}
}

func (p *Pass) compareAll(previous []sighting) {
	for _, now := range p.sightings {
		if then, looked := lookedFor(previous, now); looked && now.read && now.first.Known() {
			p.compare(now.gvk, then.last, now.first)
		}
	}
	for _, then := range previous {
		if now, looked := lookedFor(p.sightings, then); looked && now.read && !now.first.Known() && then.last.Known() {
			p.noteRemoved(then.gvk, then.last.Object)
		}
	}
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

func (p *Pass) compare(gvk kschema.GroupVersionKind, from, to history.Version) {
	if len(p.notes.News) >= maxNotes || !history.Older(from.ResourceVersion(), to.ResourceVersion()) {
		return
	}
	news := schema.News{Object: identify(gvk.GroupKind(), to.Object), From: from.ResourceVersion(), To: to.ResourceVersion()}
	if own := p.rec.ledger.author(ownVersion{news.Object.UID, news.To}, false); own != nil && own.controller == p.controller.name {
		return
	}
	if feed := p.rec.History.Best(gvk, reflect.TypeOf(to.Object)); feed != nil {
		if arrival := feed.Arrival(to.Object.GetUID(), news.To); !arrival.Arrived.IsZero() {
			to.Fields, news.Age = arrival.Fields, p.start.Sub(arrival.Arrived)
		}
	}
	if from.Known() {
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
