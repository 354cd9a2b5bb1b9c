package middleware

import (
	"bytes"
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/outcome"
	"github.com/reconciletrace/reconciletrace/model"
)

// An apply configuration is no runtime.Object, so both it and the answer are taken through JSON.

func (c *tracedClient) beginApply(ctx context.Context, config runtime.ApplyConfiguration, o *client.ApplyOptions, subresource string) (w *write) {
	w = &write{ctx: ctx}
	rec := c.scope(ctx).rec
	if rec == nil {
		return w
	}
	defer rec.Guard()
	body, err := json.Marshal(config)
	var named metav1.PartialObjectMetadata
	if err != nil || utiljson.Unmarshal(body, &named) != nil {
		return w // The inner client will say so.
	}
	target := c.newObject(config, named.TypeMeta)
	target.SetNamespace(named.Namespace)
	target.SetName(named.Name)
	w = c.begin(ctx, target, outcome.Request{
		Verb: model.Apply, Subresource: subresource,
		Manager: o.FieldManager, DryRun: len(o.DryRun) > 0, Force: ptr.Deref(o.Force, false),
	})
	w.response.PatchType, w.response.Patch = types.ApplyPatchType, body
	if w.exchange != nil {
		w.exchange.body = new(bytes.Buffer)
	}
	return w
}

func (c *tracedClient) endApply(w *write, config runtime.ApplyConfiguration, err error) error {
	if err != nil || w.exchange == nil {
		return w.end(nil, err)
	}
	return w.end(c.applied(w, config), nil)
}

// applied prefers the response as it was sent: a typed configuration has no managedFields, and
// keeps the fields that the server dropped.
func (c *tracedClient) applied(w *write, config runtime.ApplyConfiguration) client.Object {
	defer w.scope.rec.Guard()
	answer := w.exchange.body.Bytes()
	if !json.Valid(answer) {
		answer, _ = json.Marshal(config) // It was marshalled before the call.
	}
	apiVersion, kind := w.gvk.ToAPIVersionAndKind()
	obj := c.newObject(config, metav1.TypeMeta{APIVersion: apiVersion, Kind: kind})
	if utiljson.Unmarshal(answer, obj) != nil {
		return nil
	}
	return obj
}

// newObject makes an empty object in the representation that the caller is likely to watch.
func (c *tracedClient) newObject(config runtime.ApplyConfiguration, kind metav1.TypeMeta) client.Object {
	gvk := kind.GroupVersionKind()
	_, isUnstructured := config.(runtime.Unstructured)
	if empty, err := c.Scheme().New(gvk); err == nil && !isUnstructured {
		if typed, ok := empty.(client.Object); ok {
			return typed
		}
	}
	obj := new(unstructured.Unstructured)
	obj.SetGroupVersionKind(gvk)
	return obj
}
