package middleware

import (
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/reads"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
	"github.com/reconciletrace/reconciletrace/model"
)

// reader records reads, and keeps what they hand out as bases.
type reader struct {
	*instance
	inner  client.Reader
	scheme *runtime.Scheme
}

// wrapReader returns a client.Client where r is one, as a manager's API reader is.
func (in *instance) wrapReader(r client.Reader, scheme *runtime.Scheme) client.Reader {
	if c, ok := r.(client.Client); ok {
		return in.wrapClient(c, false)
	}
	return &reader{in, r, scheme}
}

func (r *reader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	read := &recorder.Read{Read: reads.Read{Verb: model.Get, Key: key}}
	return r.read(ctx, read, obj, func(ctx context.Context) error { return r.inner.Get(ctx, key, obj, opts...) })
}

func (r *reader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	read := &recorder.Read{Read: reads.Read{Verb: model.List, List: new(client.ListOptions).ApplyOptions(opts)}}
	read.Key.Namespace = read.List.Namespace
	return r.read(ctx, read, list, func(ctx context.Context) error { return r.inner.List(ctx, list, opts...) })
}

func (r *reader) read(ctx context.Context, read *recorder.Read, into runtime.Object, do func(context.Context) error) error {
	if exchangeFrom(ctx) != nil || !r.describe(read, into) {
		return do(ctx)
	}
	s := r.scope(ctx)
	s.rec.BeginRead(s.ctx, read, r.history.Exact(read.GVK, read.GoType))
	e := newExchange(ctx, &read.Live)
	err := do(e)
	r.conclude(s, read, into, e.response(err))
	return err
}

// describe reports false where the kind is unknown, which the inner client will say.
func (r *reader) describe(read *recorder.Read, into runtime.Object) (ok bool) {
	defer r.rec.Guard()
	gvk, err := apiutil.GVKForObject(into, r.scheme)
	if err != nil {
		return false
	}
	read.GVK, read.GoType = gvk, reflect.TypeOf(into)
	if read.List == nil {
		return true
	}
	items, err := meta.GetItemsPtr(into)
	if err != nil {
		return false
	}
	read.GVK.Kind, read.GoType = strings.TrimSuffix(gvk.Kind, "List"), reflect.TypeOf(items).Elem().Elem()
	if read.GoType.Kind() != reflect.Pointer {
		read.GoType = reflect.PointerTo(read.GoType)
	}
	return true
}

func (r *reader) conclude(s scope, read *recorder.Read, into runtime.Object, response outcome.Response) {
	defer s.rec.Guard()
	var feed *history.Feed
	if !read.Live.Load() {
		feed = r.history.Exact(read.GVK, read.GoType)
	}
	var found []history.Version
	copied := 0
	hand := func(item runtime.Object) error {
		obj, ok := item.(client.Object)
		if !ok {
			return nil
		}
		if read.Saw(obj); !s.bases.Wants(len(found), copied) {
			s.bases.Note(obj, feed)
			return nil
		}
		version := history.Handed(feed, obj)
		found, copied = append(found, version), copied+version.Bytes()
		s.bases.Add(obj, version)
		return nil
	}
	switch {
	case response.Err != nil || read.Subresource != "":
	case read.List != nil:
		_ = meta.EachListItem(into, hand) // describe has seen that it is a list.
	default:
		_ = hand(into)
	}
	read.End(feed, found, response)
}
