package middleware

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/internal/reads"
	"github.com/reconciletrace/reconciletrace/internal/recorder"
	"github.com/reconciletrace/reconciletrace/model"
)

type subresourceWriter struct {
	client.SubResourceWriter
	client *tracedClient
	name   string
}

type subresourceClient struct {
	subresourceWriter
	reader client.SubResourceReader
}

func (s *subresourceClient) Get(ctx context.Context, obj, into client.Object, opts ...client.SubResourceGetOption) error {
	read := &recorder.Read{Read: reads.Read{Verb: model.Get, Key: client.ObjectKeyFromObject(obj)}, Subresource: s.name}
	return s.client.reader.read(ctx, read, obj, func(ctx context.Context) error { return s.reader.Get(ctx, obj, into, opts...) })
}

func (s *subresourceWriter) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	o := new(client.SubResourceCreateOptions).ApplyOptions(opts)
	w := s.client.begin(ctx, obj, outcome.Request{Verb: model.Create, Subresource: s.name, Manager: o.FieldManager, DryRun: len(o.DryRun) > 0})
	return w.end(nil, s.SubResourceWriter.Create(w.ctx, obj, body, opts...))
}

func (s *subresourceWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := new(client.SubResourceUpdateOptions).ApplyOptions(opts)
	request := outcome.Request{Verb: model.Update, Subresource: s.name, Manager: o.FieldManager, DryRun: len(o.DryRun) > 0}
	request.Body = o.SubResourceBody
	w := s.client.begin(ctx, obj, request)
	return w.end(obj, s.SubResourceWriter.Update(w.ctx, obj, opts...))
}

func (s *subresourceWriter) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	o := new(client.SubResourcePatchOptions).ApplyOptions(opts)
	request := patchRequest(patch, &o.PatchOptions, s.name)
	request.Body = o.SubResourceBody
	w := s.client.begin(ctx, obj, request)
	return w.end(obj, s.SubResourceWriter.Patch(w.ctx, obj, w.keep(patch), opts...))
}

func (s *subresourceWriter) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	o := new(client.SubResourceApplyOptions).ApplyOpts(opts)
	w := s.client.beginApply(ctx, config, &o.ApplyOptions, s.name)
	if o.SubResourceBody != nil {
		w.response.Patch = nil // The configuration only names the object.
		return w.end(nil, s.SubResourceWriter.Apply(w.ctx, config, opts...))
	}
	return s.client.endApply(w, config, s.SubResourceWriter.Apply(w.ctx, config, opts...))
}
