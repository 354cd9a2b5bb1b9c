package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/internal/wire"
)

// backlogSize is how many exchanges may wait to be recorded before a client waits too. Recording
// one takes far less time than the API server took to answer it.
const backlogSize = 128

// batchEvery lets exchanges gather, because waking for each costs about as much as recording it.
const batchEvery = 10 * time.Millisecond

// An observer is the transport that records what passes through it.
type observer struct {
	next    http.RoundTripper
	rec     *recorder.Recorder
	outside *recorder.Outside
	kinds   *wire.Kinds
	store   *store

	feeds sync.Map // objectKey without a name, to *history.Feed
	// backlog takes the diffs off the client's path, and keeps exchanges in the order of their answers.
	backlog  chan func()
	finished chan struct{}

	calls, writes, undecoded, blind atomic.Int64
}

func newObserver(next http.RoundTripper, rec *recorder.Recorder, kinds *wire.Kinds) *observer {
	o := &observer{
		next: next, rec: rec, outside: rec.Outside(), kinds: kinds, store: newStore(newestBudget, replacedBudget),
		backlog: make(chan func(), backlogSize), finished: make(chan struct{}),
	}
	go func() {
		defer close(o.finished)
		for record := range o.backlog {
			record()
			if len(o.backlog) == 0 {
				time.Sleep(batchEvery)
			}
		}
	}()
	return o
}

// close ends every span. No request may be in flight.
func (o *observer) close() {
	close(o.backlog)
	<-o.finished
	o.outside.Close()
	o.rec.Close()
}

func (o *observer) RoundTrip(r *http.Request) (*http.Response, error) {
	req, ok := wire.Parse(r)
	if !ok {
		return o.next.RoundTrip(r)
	}
	// What the client had been shown by now is the base of a write that names no version.
	shown := o.store.current(objectKey{gvk: o.kinds.Known(req.Resource), NamespacedName: req.Key})
	tap := &wire.Tap{Kinds: o.kinds, Saw: o.saw, Answered: func(x *wire.Exchange) { o.answered(x, shown) }}
	x, r := tap.Begin(req, r)
	response, err := x.RoundTrip(o.next, r)
	if err == nil && x.Length > 0 && response.ContentLength < 0 && len(response.Trailer) == 0 {
		// With its length known, an answer goes out in one piece rather than being streamed.
		response.ContentLength = x.Length
		response.Header.Set("Content-Length", strconv.FormatInt(x.Length, 10))
	}
	return response, err
}

func (o *observer) saw(obj *wire.Object, event watch.EventType) {
	if isChatter(obj.GroupVersionKind().GroupKind()) {
		return
	}
	obj = o.store.add(obj, event == watch.Deleted)
	if feed := o.feed(obj); event != "" {
		feed.Observe(obj, nil)
		o.rec.Wake() // Its sweeps let go of old versions.
	}
}

// isChatter reports whether a kind is written all the time without being an operator's work.
func isChatter(kind kschema.GroupKind) bool {
	return slices.Contains([]kschema.GroupKind{
		{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, {Group: "coordination.k8s.io", Kind: "Lease"},
	}, kind) || kind.Group == "authentication.k8s.io" || kind.Group == "authorization.k8s.io"
}

// feed gives the recorder the versions of obj's kind, as an informer would.
func (o *observer) feed(obj *wire.Object) *history.Feed {
	key := objectKey{gvk: obj.GroupVersionKind(), metadataOnly: obj.MetadataOnly}
	feed, ok := o.feeds.Load(key)
	if !ok {
		var example runtime.Object = obj
		if obj.MetadataOnly {
			example = &metav1.PartialObjectMetadata{}
		}
		opened := o.rec.History.Open(key.gvk, example)
		if feed, ok = o.feeds.LoadOrStore(key, opened); !ok {
			opened.FollowAll()
			opened.AddStore(history.Store{Indexer: storeView{store: o.store, key: key}})
		}
	}
	return feed.(*history.Feed)
}

// storeView shows one kind of the store as an informer's. Calls only ever look objects up by key.
type storeView struct {
	toolscache.Indexer
	store *store
	key   objectKey
}

func (v storeView) GetByKey(name string) (_ any, _ bool, err error) {
	v.key.Namespace, v.key.Name, err = toolscache.SplitMetaNamespaceKey(name)
	if obj := v.store.current(v.key); obj != nil {
		return obj, true, nil
	}
	return nil, false, err
}

// answered does what must be done before the client goes on, and leaves the rest to the backlog.
func (o *observer) answered(x *wire.Exchange, shown *wire.Object) {
	defer o.rec.Guard()
	chatter := isChatter(o.kinds.Known(x.Resource).GroupKind())
	if x.Verb == wire.Watch || chatter && !apierrors.IsForbidden(x.Err()) {
		o.countUndecoded(x)
		return
	}
	subject := shown
	if x.Got != nil && !x.DryRun() && x.Verb != schema.Delete {
		// Sharing saves a decoding. But the answer to the removal of a last finalizer has the version
		// before it, and other content.
		if same := o.store.add(x.Got, false); same.SameBytes(x.Got) {
			x.Got = same
		}
		o.feed(x.Got)
		subject = x.Got
	}
	if subject == nil {
		subject = o.store.current(objectKey{o.kinds.Known(x.Resource), x.Key, true})
	}
	if subject == nil && x.Verb == schema.Create {
		subject = x.Sent()
	}
	var top version
	if subject != nil {
		top = o.store.topOwner(subject)
	}
	o.backlog <- func() { o.record(x, shown, top) }
}

func (o *observer) countUndecoded(x *wire.Exchange) {
	if x.Undecoded != nil {
		o.undecoded.Add(1)
	}
}

func (o *observer) record(x *wire.Exchange, base *wire.Object, top version) {
	defer o.rec.Guard()
	req := x.Call()
	req.Controller = x.Client()
	if sent := x.Sent(); sent != nil && sent.ResourceVersion != "" {
		base = o.store.at(objectKey{gvk: req.GVK, NamespacedName: x.Key}, sent.ResourceVersion)
	}
	if base != nil && x.IsWrite() {
		req.Base.Object = base.Decoded()
	}
	record := o.outside.Record(req, x.Answer(), x.Start, x.End, o.owner(req, top))

	o.countUndecoded(x)
	o.calls.Add(1)
	if x.IsWrite() {
		o.writes.Add(1)
	}
	if record.Blind && record.Verb == schema.Update && record.Subresource != "scale" {
		o.blind.Add(1)
	}
}

// owner describes the top owner of a call's object, which is that object where nothing is known.
func (o *observer) owner(req recorder.Request, top version) recorder.Owner {
	if top.Object == nil || top.UID == "" {
		return recorder.Owner{Object: schema.Object{Group: req.GVK.Group, Kind: req.GVK.Kind, Namespace: req.Key.Namespace, Name: req.Key.Name}}
	}
	gvk, uid := top.GroupVersionKind(), top.UID
	return recorder.Owner{
		Object:     schema.Object{Group: gvk.Group, Kind: gvk.Kind, Namespace: top.Namespace, Name: top.Name, UID: string(uid)},
		Generation: top.Generation,
		EditedAt:   top.editedAt,
		Latest: func() (latest history.Version, deleted bool) {
			v, known := o.store.withUID(uid)
			if known && !v.deleted && v.Generation > 0 {
				latest.Object = v.Decoded()
			}
			return latest, v.deleted
		},
	}
}
