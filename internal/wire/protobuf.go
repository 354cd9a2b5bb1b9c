package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// magic starts a runtime.Unknown, the envelope of every protobuf body.
var magic = []byte("k8s\x00")

// The field numbers that Kubernetes' generated.proto files fix.
const (
	envelopeType, envelopeRaw = 1, 2
	objectMetadata, listItems = 1, 2

	metaName, metaNamespace, metaUID, metaVersion, metaGeneration, metaOwners = 1, 3, 5, 6, 7, 13
)

type message interface{ Unmarshal([]byte) error }

func scanEnvelope(data []byte) (*Object, error) {
	envelope, err := openEnvelope(data)
	if err != nil {
		return nil, err
	}
	obj := &Object{raw: envelope.Raw, protobuf: true}
	obj.APIVersion, obj.Kind = envelope.APIVersion, envelope.Kind
	if obj.Kind == "Status" || obj.Kind == "DeleteOptions" || strings.HasSuffix(obj.Kind, "List") {
		return obj, nil // These have no ObjectMeta.
	}
	return obj, obj.scanProtobuf()
}

func openEnvelope(data []byte) (envelope runtime.Unknown, err error) {
	data, ok := bytes.CutPrefix(data, magic)
	if !ok {
		return envelope, errFormat
	}
	// The generated Unmarshal would copy the object.
	err = eachField(data, func(number protowire.Number, content []byte, _ uint64) error {
		switch number {
		case envelopeType:
			return envelope.TypeMeta.Unmarshal(content)
		case envelopeRaw:
			envelope.Raw = content
		}
		return nil
	})
	return envelope, err
}

func (o *Object) scanProtobuf() error {
	return eachField(o.raw, func(number protowire.Number, metadata []byte, _ uint64) error {
		if number != objectMetadata {
			return nil
		}
		return eachField(metadata, func(number protowire.Number, data []byte, integer uint64) error {
			switch number {
			case metaName:
				o.Name = string(data)
			case metaNamespace:
				o.Namespace = string(data)
			case metaUID:
				o.UID = types.UID(data)
			case metaVersion:
				o.ResourceVersion = string(data)
			case metaGeneration:
				o.Generation = int64(integer) //nolint:gosec // That is how protobuf encodes an int64.
			case metaOwners:
				o.OwnerReferences = append(o.OwnerReferences, metav1.OwnerReference{})
				return o.OwnerReferences[len(o.OwnerReferences)-1].Unmarshal(data)
			}
			return nil
		})
	})
}

func eachField(data []byte, visit func(number protowire.Number, data []byte, integer uint64) error) error {
	for len(data) > 0 {
		number, wireType, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(data)
		var content []byte
		var integer uint64
		switch wireType {
		case protowire.BytesType:
			content, _ = protowire.ConsumeBytes(data[tag:])
		case protowire.VarintType:
			integer, _ = protowire.ConsumeVarint(data[tag:])
		}
		if err := visit(number, content, integer); err != nil {
			return err
		}
		data = data[length:]
	}
	return nil
}

func decodeProtobuf(from *Object) (client.Object, error) {
	var obj client.Object = &metav1.PartialObjectMetadata{} // Any object can be read as this.
	if !from.MetadataOnly {
		empty, _ := scheme.Scheme.New(from.GroupVersionKind())
		obj, _ = empty.(client.Object)
	}
	decoder, ok := obj.(message)
	if !ok {
		return nil, errFormat
	}
	obj.GetObjectKind().SetGroupVersionKind(from.GroupVersionKind())
	return obj, decoder.Unmarshal(from.raw)
}

// readProtobufList reads item by item, because a list can be far larger than memory should grow.
func (s *stream) readProtobufList() error {
	in := bufio.NewReaderSize(s, streamBuffer)
	if start, err := readBytes(in, uint64(len(magic))); err != nil || !bytes.Equal(start, magic) {
		return errFormat
	}
	var list runtime.TypeMeta
	return eachStreamedField(in, func(number protowire.Number, length uint64) error {
		if number != envelopeRaw {
			data, err := readBytes(in, length)
			if err == nil && number == envelopeType {
				err = list.Unmarshal(data)
			}
			return err
		}
		content := bufio.NewReaderSize(io.LimitReader(in, int64(length)), 16) //nolint:gosec // Negative reads nothing.
		return eachStreamedField(content, func(number protowire.Number, length uint64) error {
			data, err := readBytes(content, length)
			if err != nil || number != listItems {
				return err
			}
			obj := &Object{raw: data, protobuf: true}
			obj.APIVersion, obj.Kind = list.APIVersion, strings.TrimSuffix(list.Kind, "List")
			if err = obj.scanProtobuf(); err == nil {
				s.deliver("", obj)
			}
			return err
		})
	})
}

// eachStreamedField is for messages whose fields all have a length. visit reads the content.
func eachStreamedField(in *bufio.Reader, visit func(number protowire.Number, length uint64) error) error {
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		number, wireType := protowire.DecodeTag(tag)
		if err != nil || wireType != protowire.BytesType {
			return errFormat
		}
		length, err := binary.ReadUvarint(in)
		if err == nil {
			err = visit(number, length)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) readProtobufEvents() error {
	for {
		prefix, err := readBytes(s, 4)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		frame, err := readBytes(s, uint64(binary.BigEndian.Uint32(prefix)))
		if err != nil {
			return err
		}
		var event metav1.WatchEvent
		if err := event.Unmarshal(frame); err != nil {
			return err
		}
		obj, err := scanEnvelope(event.Object.Raw)
		if err != nil {
			return err
		}
		s.deliver(event.Type, obj)
	}
}

func readBytes(in io.Reader, length uint64) ([]byte, error) {
	if length > maxObject {
		return nil, errTooLarge
	}
	data := make([]byte, length)
	_, err := io.ReadFull(in, data)
	return data, err
}
