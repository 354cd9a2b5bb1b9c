package export

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var typicalCall = &schema.Call{
	Controller: "instanceset", Verb: schema.Update, Outcome: schema.Applied, Site: "reconcilers/instanceset/commit.go:58",
	Object: schema.Object{Kind: "Pod", Namespace: "default", Name: "db-2", UID: "5f0c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a11"},
	Owner:  "0b1c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a22", AuditID: "9a1c7e0e-3c4b-4b43-9d0a-0c2f0e9d1a33", Manager: "operator",
	Locked: true, BaseVersion: "48211", Version: "48213", State: schema.State{Generation: 1, Ready: "True"}, AsIntended: true,
	Intent: []schema.Change{{Path: `metadata.annotations["config-hash"]`, Op: schema.Replace, Old: "#1f2e3d4c5b6a", New: "#a6b5c4d3e2f1"}},
}

func BenchmarkEncode(b *testing.B) {
	b.Run("attributes", func(b *testing.B) {
		var attrs []attribute.KeyValue
		for b.Loop() {
			attrs = schema.AppendAttributes(attrs[:0], typicalCall)
		}
	})
	span := Span{Name: "update Pod", Start: 1 << 60, End: 1 << 60, Attributes: schema.Attributes(typicalCall)}
	for name, encode := range map[string]func([]byte, *Span) []byte{"json": appendJSON, "protobuf": appendProto} {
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
