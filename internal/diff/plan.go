package diff

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
)

// A plan is how encoding/json treats one Go type, worked out once.
type plan struct {
	kind reflect.Kind
	// opaque types are read by marshalling them: they choose their own form.
	opaque bool
	// sameLeaf compares values of a type that has a quicker way than reflection.
	sameLeaf func(a, b reflect.Value) bool
	// elem is for a pointer, slice or map.
	elem *plan
	// parts are a struct's own marshalled fields; fields has embedded ones flattened, and is sorted.
	parts  []part
	fields []field
}

type part struct {
	index int
	kind  reflect.Kind
	plan  *plan
}

type field struct {
	name                string
	index               []int
	omitEmpty, omitZero bool
	plan                *plan
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	// The first one stored wins, because plans are compared by identity.
	p, _ := plans.LoadOrStore(t, planner{}.plan(t))
	return p.(*plan)
}

// planner holds the plans under construction, which a recursive type refers back to.
type planner map[reflect.Type]*plan

func (known planner) plan(t reflect.Type) *plan {
	if p, ok := known[t]; ok {
		return p
	}
	p := &plan{kind: t.Kind(), opaque: isOpaque(t), sameLeaf: leafComparers[t]}
	known[t] = p
	if p.opaque {
		return p
	}
	switch p.kind {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		p.elem = known.plan(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if marshalled(f) {
				p.parts = append(p.parts, known.part(f))
			}
		}
		p.fields = known.flatten(t, nil)
		// Of two fields with one name, the less deeply embedded is marshalled.
		slices.SortStableFunc(p.fields, func(a, b field) int {
			return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(len(a.index), len(b.index)))
		})
		p.fields = slices.CompactFunc(p.fields, func(a, b field) bool { return a.name == b.name })
	}
	return p
}

func (known planner) part(f reflect.StructField) part {
	p := part{index: f.Index[0], plan: known.plan(f.Type)}
	if !p.plan.opaque {
		p.kind = p.plan.kind
	}
	return p
}

func (known planner) flatten(t reflect.Type, outer []int) []field {
	var fields []field
	for f := range t.Fields() {
		if !marshalled(f) {
			continue
		}
		tag := strings.Split(f.Tag.Get("json"), ",")
		index := slices.Concat(outer, f.Index)
		if inner, ok := embedded(f); ok && tag[0] == "" {
			if len(outer) < fieldpath.MaxDepth { // A struct may embed a pointer to itself.
				fields = append(fields, known.flatten(inner, index)...)
			}
			continue
		}
		fields = append(fields, field{
			name:      cmp.Or(tag[0], f.Name),
			index:     index,
			omitEmpty: slices.Contains(tag[1:], "omitempty"),
			omitZero:  slices.Contains(tag[1:], "omitzero"),
			plan:      known.plan(f.Type),
		})
	}
	return fields
}

func marshalled(f reflect.StructField) bool {
	_, isEmbedded := embedded(f)
	return (f.IsExported() || isEmbedded) && f.Tag.Get("json") != "-"
}

func embedded(f reflect.StructField) (reflect.Type, bool) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t, f.Anonymous && t.Kind() == reflect.Struct
}

func isOpaque(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	if p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return true
	}
	switch t.Kind() {
	case reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case reflect.Map:
		return t.Key().Kind() != reflect.String
	case reflect.Array, reflect.Float32:
		return true
	}
	return t == reflect.TypeFor[json.Number]()
}

func (p *plan) field(name string) *field {
	i, ok := slices.BinarySearchFunc(p.fields, name, func(f field, name string) int { return strings.Compare(f.name, name) })
	if !ok {
		return nil
	}
	return &p.fields[i]
}

// in gives the field's value, which is invalid where an embedded pointer is nil.
func (f *field) in(parent reflect.Value) reflect.Value {
	v, _ := parent.FieldByIndexErr(f.index)
	return v
}

func (f *field) node(v reflect.Value) node {
	if !v.IsValid() || f.omitEmpty && isEmpty(v) || f.omitZero && v.IsZero() {
		return node{}
	}
	return typed(v, f.plan)
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Struct:
		return false
	case reflect.Map, reflect.Slice, reflect.Array:
		return v.Len() == 0
	}
	return v.IsZero()
}
