package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
	"github.com/reconciletrace/reconciletrace/internal/wire"
	"github.com/reconciletrace/reconciletrace/model"
)

// The bytes that the newest versions of objects, and the versions that those replaced, may occupy.
const (
	newestBytes   = 128 << 20
	replacedBytes = 32 << 20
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
	mirror  *history.Mirror

	// backlog takes the diffs off the client's path, and keeps exchanges in the order of their answers.
	backlog  chan func()
	finished chan struct{}

	calls, writes, undecoded, blind atomic.Int64
}

func newObserver(next http.RoundTripper, rec *recorder.Recorder, kinds *wire.Kinds) *observer {
	mirror := history.NewMirror(rec.History, newestBytes, replacedBytes)
	o := &observer{
		next: next, rec: rec, outside: rec.Outside(), kinds: kinds, mirror: mirror,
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
	o.rec.Close(nil)
}

func (o *observer) RoundTrip(r *http.Request) (*http.Response, error) {
	req, ok := wire.Parse(r)
	if !ok {
		return o.next.RoundTrip(r)
	}
	// What the client had been shown by now is the base of a write that names no version.
	shown := o.shown(o.kinds.Known(req.Resource), req.Key, "")
	tap := &wire.Tap{Kinds: o.kinds, Saw: o.saw, Answered: func(x *wire.Exchange) { o.answered(x, shown) }}
	if req.Verb == wire.Watch && !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		o.mirror.Watching(o.kinds.Known(req.Resource))
	}
	o.rec.WritesAs(strings.SplitN(r.UserAgent(), "/", 2)[0])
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
	kind := obj.GroupVersionKind().GroupKind()
	if isChatter(kind) {
		o.noteEvent(obj)
		return
	}
	if !obj.MetadataOnly && metav1.GetControllerOfNoCopy(obj) == nil {
		defer o.outside.Notice(kind, client.ObjectKeyFromObject(obj))
	}
	if o.mirror.Add(obj, obj.MetadataOnly, event, time.Now()); event != "" {
		o.rec.Wake() // Its sweeps let go of old versions.
	}
}

// isChatter reports whether a kind is written all the time without being an operator's work.
func isChatter(kind kschema.GroupKind) bool {
	return slices.Contains([]kschema.GroupKind{
		{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, {Group: "coordination.k8s.io", Kind: "Lease"},
	}, kind) || kind.Group == "authentication.k8s.io" || kind.Group == "authorization.k8s.io"
}

// shown returns one version of an object as the client saw it, or the current one, or nil.
func (o *observer) shown(gvk kschema.GroupVersionKind, key types.NamespacedName, resourceVersion string) *wire.Object {
	obj, _ := o.mirror.At(gvk, false, key, resourceVersion).(*wire.Object)
	return obj
}

// answered does what must be done before the client goes on, and leaves the rest to the backlog.
func (o *observer) answered(x *wire.Exchange, shown *wire.Object) {
	defer o.rec.Guard()
	chatter := isChatter(o.kinds.Known(x.Resource).GroupKind())
	if x.Verb == wire.Watch || chatter && !apierrors.IsForbidden(x.Err()) {
		o.noteEvent(x.Got)
		o.countUndecoded(x)
		return
	}
	subject := shown
	if x.Got != nil && !x.DryRun() && x.Verb != model.Delete {
		// Sharing saves a decoding. But the answer to the removal of a last finalizer has the version
		// before it, and other content.
		if same := o.mirror.Add(x.Got, x.Got.MetadataOnly, "", x.End).(*wire.Object); same.SameBytes(x.Got) {
			x.Got = same
		}
		subject = x.Got
	}
	if subject == nil {
		subject, _ = o.mirror.At(o.kinds.Known(x.Resource), true, x.Key, "").(*wire.Object)
	}
	if subject == nil && x.Verb == model.Create {
		subject = x.Sent()
	}
	var top history.Owner
	if subject != nil {
		top = o.mirror.TopOwner(subject)
	}
	o.backlog <- func() { o.record(x, shown, top) }
}

func (o *observer) countUndecoded(x *wire.Exchange) {
	if x.Undecoded != nil {
		o.undecoded.Add(1)
	}
}

func (o *observer) record(x *wire.Exchange, base *wire.Object, top history.Owner) {
	defer o.rec.Guard()
	req := x.Call()
	req.Controller = x.Client()
	if sent := x.Sent(); sent != nil && sent.ResourceVersion != "" {
		base = o.shown(req.GVK, x.Key, sent.ResourceVersion)
	}
	if base != nil && x.IsWrite() {
		req.Base.Object = base.Decoded()
	}
	blind := o.outside.Record(req, x.Answer(), x.Start, x.End, top)

	o.countUndecoded(x)
	o.calls.Add(1)
	if x.IsWrite() {
		o.writes.Add(1)
	}
	if blind {
		o.blind.Add(1)
	}
}
