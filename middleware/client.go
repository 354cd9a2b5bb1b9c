package middleware

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/model"
)

// tracedClient embeds the client so that it builds with every version of controller-runtime. A test
// fails when a new verb slips past it.
type tracedClient struct {
	client.Client
	*instance
	reader reader
	// patcher is nil unless the metadata patch is on.
	patcher *patcher
}

// wrapClient returns a client.WithWatch where c is one.
func (in *instance) wrapClient(c client.Client, patchMetadata bool) client.Client {
	wrapped := &tracedClient{Client: c, instance: in, reader: reader{in, c, c.Scheme()}}
	if patchMetadata {
		wrapped.patcher = &patcher{client: c, instance: in}
	}
	if watcher, ok := c.(client.WithWatch); ok {
		return &watchingClient{wrapped, watcher}
	}
	return wrapped
}

type watchingClient struct {
	*tracedClient
	watcher client.WithWatch
}

func (c *watchingClient) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	return c.watcher.Watch(ctx, list, opts...)
}

// Unwrap returns the client beneath.
func (c *tracedClient) Unwrap() client.Client { return c.Client }

func (c *tracedClient) traced() *tracedClient { return c }

func (c *tracedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

func (c *tracedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}

func (c *tracedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	o := new(client.CreateOptions).ApplyOptions(opts)
	w := c.begin(ctx, obj, outcome.Request{Verb: model.Create, Manager: o.FieldManager, DryRun: len(o.DryRun) > 0})
	return w.end(obj, c.Client.Create(w.ctx, obj, opts...))
}

func (c *tracedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	o := new(client.UpdateOptions).ApplyOptions(opts)
	w := c.begin(ctx, obj, outcome.Request{Verb: model.Update, Manager: o.FieldManager, DryRun: len(o.DryRun) > 0})
	if c.patcher != nil {
		return w.end(obj, c.patcher.update(w, obj, opts))
	}
	return w.end(obj, c.Client.Update(w.ctx, obj, opts...))
}

func (c *tracedClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	w := c.begin(ctx, obj, patchRequest(patch, new(client.PatchOptions).ApplyOptions(opts), ""))
	return w.end(obj, c.Client.Patch(w.ctx, obj, w.keep(patch), opts...))
}

func (c *tracedClient) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	w := c.beginApply(ctx, config, new(client.ApplyOptions).ApplyOptions(opts), "")
	return c.endApply(w, config, c.Client.Apply(w.ctx, config, opts...))
}

func (c *tracedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	o := new(client.DeleteOptions).ApplyOptions(opts)
	locked := o.Preconditions != nil && o.Preconditions.ResourceVersion != nil
	w := c.begin(ctx, obj, outcome.Request{Verb: model.Delete, DryRun: len(o.DryRun) > 0, Locked: locked, SetsGrace: o.GracePeriodSeconds != nil})
	return w.end(nil, c.Client.Delete(w.ctx, obj, opts...))
}

func (c *tracedClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	o := new(client.DeleteAllOfOptions).ApplyOptions(opts)
	request := outcome.Request{Verb: model.DeleteCollection, DryRun: len(o.DryRun) > 0}
	request.Key.Namespace = o.Namespace
	w := c.begin(ctx, obj, request)
	return w.end(nil, c.Client.DeleteAllOf(w.ctx, obj, opts...))
}

func (c *tracedClient) Status() client.SubResourceWriter {
	return &subresourceWriter{c.Client.Status(), c, "status"}
}

func (c *tracedClient) SubResource(name string) client.SubResourceClient {
	inner := c.Client.SubResource(name)
	return &subresourceClient{subresourceWriter{inner, c, name}, inner}
}
