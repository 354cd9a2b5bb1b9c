package history

import (
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// History holds a Feed for each kind and representation that is being watched. The zero value is
// ready to use.
type History struct {
	mu    sync.RWMutex
	feeds map[schema.GroupVersionKind][]*Feed
}

// Open returns the feed for objects of example's Go type, making it on first use.
func (h *History) Open(gvk schema.GroupVersionKind, example runtime.Object) *Feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	goType := reflect.TypeOf(example)
	for _, feed := range h.feeds[gvk] {
		if feed.goType == goType {
			return feed
		}
	}
	_, metadataOnly := example.(*metav1.PartialObjectMetadata)
	feed := newFeed(gvk, goType, metadataOnly)
	if h.feeds == nil {
		h.feeds = map[schema.GroupVersionKind][]*Feed{}
	}
	h.feeds[gvk] = append(h.feeds[gvk], feed)
	return feed
}

// Exact returns the feed whose objects have the given Go type, or nil.
func (h *History) Exact(gvk schema.GroupVersionKind, goType reflect.Type) *Feed {
	if feed := h.Best(gvk, goType); feed != nil && feed.goType == goType {
		return feed
	}
	return nil
}

// Best returns the feed that says most about objects of the given Go type, or nil.
func (h *History) Best(gvk schema.GroupVersionKind, goType reflect.Type) (best *Feed) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, feed := range h.feeds[gvk] {
		if feed.goType == goType {
			return feed
		}
		if best == nil || best.MetadataOnly {
			best = feed
		}
	}
	return best
}

// Handed returns the version of obj, which a read has just filled. A cached read costs no copy
// while the informer still holds that version; feed is nil for a live one.
func Handed(feed *Feed, obj client.Object) Version {
	if feed == nil {
		return Copy(obj)
	}
	held := feed.Current(client.ObjectKeyFromObject(obj))
	if held.ResourceVersion() == obj.GetResourceVersion() && held.Known() && held.Object.GetUID() == obj.GetUID() {
		return held
	}
	return feed.annotate(Copy(obj))
}

// Expire lets go of the replaced versions that arrived before cutoff.
func (h *History) Expire(cutoff time.Time) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, feeds := range h.feeds {
		for _, feed := range feeds {
			feed.expire(cutoff)
		}
	}
}
