package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-faster/jx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/jsontree"
)

func scanJSON(data []byte) (*Object, error) {
	obj := &Object{raw: data}
	return obj, jx.DecodeBytes(data).ObjBytes(func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "kind":
			return readString(d, &obj.Kind)
		case "apiVersion":
			return readString(d, &obj.APIVersion)
		case "metadata":
			return readObject(d, obj.scanMetadata)
		}
		return d.Skip()
	})
}

func (o *Object) scanMetadata(d *jx.Decoder, key []byte) (err error) {
	switch string(key) {
	case "name":
		return readString(d, &o.Name)
	case "namespace":
		return readString(d, &o.Namespace)
	case "uid":
		return readString(d, &o.UID)
	case "resourceVersion":
		return readString(d, &o.ResourceVersion)
	case "ownerReferences":
		return unmarshalNext(d, &o.OwnerReferences)
	case "generation":
		if d.Next() == jx.Number {
			o.Generation, err = d.Int64()
			return err
		}
	}
	return d.Skip()
}

// readString and readObject pass over a null, which some clients send for what they leave unset.
func readString[S ~string](d *jx.Decoder, into *S) error {
	if d.Next() == jx.Null {
		return d.Null()
	}
	s, err := d.Str()
	*into = S(s)
	return err
}

func readObject(d *jx.Decoder, member func(*jx.Decoder, []byte) error) error {
	if d.Next() == jx.Null {
		return d.Null()
	}
	return d.ObjBytes(member)
}

func unmarshalNext(d *jx.Decoder, into any) error {
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}

// jsonObject keeps managedFields apart, because an Unstructured encodes them anew at every look.
type jsonObject struct {
	unstructured.Unstructured
	managedFields []metav1.ManagedFieldsEntry
}

func (o *jsonObject) GetManagedFields() []metav1.ManagedFieldsEntry { return o.managedFields }

// DeepCopyObject shares everything, since a decoded object is never changed.
func (o *jsonObject) DeepCopyObject() runtime.Object { return o }

func decodeJSON(from *Object) (client.Object, error) {
	if from.MetadataOnly {
		partial := &metav1.PartialObjectMetadata{}
		return partial, json.Unmarshal(from.raw, partial)
	}
	obj, metadata := &jsonObject{}, map[string]any{}
	obj.Object = map[string]any{"metadata": metadata}
	err := jx.DecodeBytes(from.raw).ObjBytes(func(d *jx.Decoder, key []byte) error {
		if string(key) != "metadata" {
			return jsontree.Member(d, key, obj.Object)
		}
		return readObject(d, func(d *jx.Decoder, key []byte) error {
			if string(key) == "managedFields" && d.Next() == jx.Array {
				return d.Arr(obj.readManager)
			}
			return jsontree.Member(d, key, metadata)
		})
	})
	obj.SetGroupVersionKind(from.GroupVersionKind()) // The items of a list may not state it.
	return obj, err
}

func (o *jsonObject) readManager(d *jx.Decoder) error {
	var entry metav1.ManagedFieldsEntry
	err := readObject(d, func(d *jx.Decoder, key []byte) error {
		switch string(key) {
		case "manager":
			return readString(d, &entry.Manager)
		case "operation":
			return readString(d, &entry.Operation)
		case "apiVersion":
			return readString(d, &entry.APIVersion)
		case "subresource":
			return readString(d, &entry.Subresource)
		case "time":
			return unmarshalNext(d, &entry.Time)
		case "fieldsV1":
			raw, err := d.Raw()
			entry.FieldsV1 = &metav1.FieldsV1{Raw: raw}
			return err
		}
		return d.Skip()
	})
	o.managedFields = append(o.managedFields, entry)
	return err
}

func (s *stream) readJSONList() error {
	return jx.Decode(s, streamBuffer).ObjBytes(func(d *jx.Decoder, key []byte) error {
		if string(key) != "items" || d.Next() != jx.Array {
			return d.Skip()
		}
		return d.Arr(func(d *jx.Decoder) error {
			obj, err := nextJSON(d)
			if err == nil {
				s.deliver("", obj)
			}
			return err
		})
	})
}

func (s *stream) readJSONEvents() error {
	d := jx.Decode(s, streamBuffer)
	for {
		var event string
		var obj *Object
		if d.Next() == jx.Invalid && errors.Is(s.err, io.EOF) {
			return nil
		}
		err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
			switch string(key) {
			case "type":
				return readString(d, &event)
			case "object":
				obj, err = nextJSON(d)
				return err
			}
			return d.Skip()
		})
		if err != nil {
			return err
		}
		if obj != nil {
			s.deliver(event, obj)
		}
	}
}

func nextJSON(d *jx.Decoder) (*Object, error) {
	raw, err := d.Raw()
	if err != nil {
		return nil, err
	}
	return scanJSON(bytes.Clone(raw))
}
