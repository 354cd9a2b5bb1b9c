package export

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/reconciletrace/reconciletrace/internal/schema"
	"github.com/reconciletrace/reconciletrace/model"
)

var typicalCall = &model.Call{
	Controller: "instanceset", Verb: model.Update, Outcome: model.Applied, Site: "reconcilers/instanceset/commit.go:58",
	Object: &model.Object{Kind: "Pod", Namespace: "default", Name: "db-2", UID: "5f0c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a11"},
	Owner:  "0b1c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a22", AuditID: "9a1c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a33", Manager: "operator",
	Locked: true, BaseVersion: "48211", Version: "48213", State: model.State{Generation: 1, Ready: "True"}, AsIntended: true,
	Intent: model.Changes{{Path: `metadata.annotations["config-hash"]`, Op: model.Replace, Old: "#1f2e3d4c5b6a", New: "#a6b5c4d3e2f1"}},
}

func BenchmarkEncode(b *testing.B) {
	b.Run("attributes", func(b *testing.B) {
		var attrs []attribute.KeyValue
		for b.Loop() {
			attrs = schema.AppendAttributes(attrs[:0], typicalCall)
		}
	})
	span := Span{Name: "update Pod", Start: 1 << 60, End: 1 << 60, Attributes: schema.Attributes(typicalCall)}
	for name, encode := range map[string]func([]byte, *Span) []byte{"json": AppendJSON, "protobuf": appendProto} {
		b.Run(name, func(b *testing.B) {
			var buf []byte
			for b.Loop() {
				buf = encode(buf[:0], &span)
			}
		})
	}
	b.Run("to a file", func(b *testing.B) {
		e, err := New(b.Context(), Options{File: "/dev/null"})
		must(b, err)
		for b.Loop() {
			e.Export(&span)
		}
		must(b, e.Shutdown(context.Background()))
	})
}
