package wire

import (
	"bytes"
	"errors"
	"sync"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxObject bounds one object or event, decompressed. The API server takes requests of 3 MiB.
const maxObject = 16 << 20

var (
	errTooLarge = errors.New("an object is larger than 16 MiB")
	errFormat   = errors.New("neither JSON nor protobuf")
)

// Object is one version of an object, kept as it travelled: that is several times smaller than its
// decoded form, and most versions are never looked at. Of its metadata, only the name, namespace,
// UID, resourceVersion, generation and owner references are filled in.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// MetadataOnly is true where no more than metadata was sent, or can be decoded.
	MetadataOnly bool

	raw      []byte
	protobuf bool

	mu      sync.Mutex
	decoded weak.Pointer[client.Object]
}

// scan reads the identity of the object in data, which it keeps.
func scan(media string, data []byte) (*Object, error) {
	switch media {
	case runtime.ContentTypeJSON, "": // The server takes a body without a type for JSON.
		return scanJSON(data)
	case runtime.ContentTypeProtobuf:
		return scanEnvelope(data)
	}
	return nil, errFormat
}

// Size is about how many bytes the object occupies.
func (o *Object) Size() int { return cap(o.raw) + 600 + 200*len(o.OwnerReferences) }

// SameBytes reports whether two objects travelled alike, but for a final newline.
func (o *Object) SameBytes(other *Object) bool {
	return bytes.Equal(bytes.TrimSuffix(o.raw, []byte("\n")), bytes.TrimSuffix(other.raw, []byte("\n")))
}

// Decoded returns the whole object, which nobody may change. If only its identity can be read, it
// returns that as metadata.
func (o *Object) Decoded() client.Object {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cached := o.decoded.Value(); cached != nil {
		return *cached
	}
	decode := decodeJSON
	if o.protobuf {
		decode = decodeProtobuf
	}
	obj, err := decode(o)
	if err != nil {
		obj = &metav1.PartialObjectMetadata{TypeMeta: o.TypeMeta, ObjectMeta: o.ObjectMeta}
	}
	o.decoded = weak.Make(&obj)
	return obj
}

// GetManagedFields decodes them.
func (o *Object) GetManagedFields() []metav1.ManagedFieldsEntry {
	return o.Decoded().GetManagedFields()
}

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object { return o.Decoded().DeepCopyObject() }
