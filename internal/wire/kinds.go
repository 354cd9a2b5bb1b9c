package wire

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kinds says which kind a resource holds. It knows the built-in ones and learns the others from the
// objects that pass. The zero value is ready to use.
type Kinds struct {
	// Discover, if set, is asked about a resource whose objects have not shown their kind.
	Discover func(kschema.GroupVersionResource) string

	learned sync.Map // kschema.GroupResource to string
}

var builtInKinds = sync.OnceValue(func() map[kschema.GroupResource]string {
	kinds := map[kschema.GroupResource]string{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		plural, _ := meta.UnsafeGuessKindToResource(gvk) // The guess is right for built-in kinds.
		kinds[plural.GroupResource()] = gvk.Kind
	}
	return kinds
})

// Known gives the kind of a resource without asking anyone. Its Kind may be empty.
func (k *Kinds) Known(resource kschema.GroupVersionResource) kschema.GroupVersionKind {
	if kind, ok := k.learned.Load(resource.GroupResource()); ok {
		return resource.GroupVersion().WithKind(kind.(string))
	}
	return resource.GroupVersion().WithKind(builtInKinds()[resource.GroupResource()])
}

// of falls back on the resource's own name.
func (k *Kinds) of(resource kschema.GroupVersionResource) kschema.GroupVersionKind {
	gvk := k.Known(resource)
	if gvk.Kind == "" && k.Discover != nil {
		if gvk.Kind = k.Discover(resource); gvk.Kind != "" {
			k.learned.Store(resource.GroupResource(), gvk.Kind)
		}
	}
	if gvk.Kind == "" {
		gvk.Kind = resource.Resource
	}
	return gvk
}

// claim gives obj the kind of the request's resource, and reports false if it is something else:
// a Status, a Table, or what a subresource such as scale holds.
func (k *Kinds) claim(req *Request, obj *Object) bool {
	switch {
	case obj.Kind == "PartialObjectMetadata":
		obj.MetadataOnly = true
	case obj.Kind == "" || obj.Kind == k.Known(req.Resource).Kind:
	case obj.APIVersion != req.Resource.GroupVersion().String() || obj.Kind == "Status" || req.Subresource != "" && req.Subresource != "status":
		return false
	default:
		k.learned.Store(req.Resource.GroupResource(), obj.Kind)
	}
	obj.SetGroupVersionKind(k.of(req.Resource))
	obj.MetadataOnly = obj.MetadataOnly || obj.protobuf && !scheme.Scheme.Recognizes(obj.GroupVersionKind())
	return true
}
