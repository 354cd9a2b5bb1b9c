package object

import (
	"iter"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Value is a part of an object, typed or unstructured, that is read in place by its JSON names. A
// part that is absent, or of another type than is asked for, reads as zero.
type Value struct {
	v reflect.Value
	// stated is true where the part was behind a pointer or in a map, so that a zero is meant.
	stated bool
}

// Decoded gives the whole of an object that is kept as it travelled, and any other as it is.
func Decoded(obj client.Object) client.Object {
	if encoded, ok := obj.(interface{ Decoded() client.Object }); ok {
		return encoded.Decoded()
	}
	return obj
}

// Of returns the whole of obj.
func Of(obj client.Object) Value {
	obj = Decoded(obj)
	if u, ok := obj.(runtime.Unstructured); ok {
		return valueOf(reflect.ValueOf(u.UnstructuredContent()))
	}
	return valueOf(reflect.ValueOf(obj))
}

func valueOf(v reflect.Value) Value {
	stated := v.Kind() == reflect.Pointer
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return Value{v, stated}
}

// Exists reports whether the object, or its Go type, has this part.
func (v Value) Exists() bool { return v.v.IsValid() }

// Field returns a member.
func (v Value) Field(name string) Value {
	switch v.v.Kind() {
	case reflect.Map:
		members, _ := reflect.TypeAssert[map[string]any](v.v)
		return Value{reflect.ValueOf(members[name]), true}
	case reflect.Struct:
		if index := fieldsOf(v.v.Type())[name]; index != nil {
			field, _ := v.v.FieldByIndexErr(index) // A nil embedded pointer has no such field.
			return valueOf(field)
		}
	}
	return Value{}
}

// Items yields the entries of a list.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; v.v.Kind() == reflect.Slice && i < v.v.Len() && yield(valueOf(v.v.Index(i))); i++ {
			continue
		}
	}
}

// Text returns a string.
func (v Value) Text() string {
	if v.v.Kind() != reflect.String {
		return ""
	}
	return v.v.String()
}

// IsEmpty reports whether the part is absent, or has nothing in it.
func (v Value) IsEmpty() bool {
	return !v.Exists() || v.v.IsZero() || v.v.Kind() == reflect.Map && v.v.Len() == 0
}

// IsTrue reports whether the part is a boolean that is set.
func (v Value) IsTrue() bool { return v.v.Kind() == reflect.Bool && v.v.Bool() }

// IsStatedZero tells a number that was set to 0 from one that a Go struct leaves at 0.
func (v Value) IsStatedZero() bool { return v.stated && v.v.CanInt() && v.v.Int() == 0 }

// IntOr returns a whole number, or fallback where there is none.
func (v Value) IntOr(fallback int64) int64 {
	if !v.v.CanInt() {
		return fallback
	}
	return v.v.Int()
}

// Int returns a whole number.
func (v Value) Int() int64 { return v.IntOr(0) }

var fieldIndexes sync.Map // reflect.Type to map[string][]int

func fieldsOf(t reflect.Type) map[string][]int {
	if cached, ok := fieldIndexes.Load(t); ok {
		return cached.(map[string][]int)
	}
	indexes := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if known := indexes[name]; field.IsExported() && isInline(t, field.Index) && (known == nil || len(field.Index) < len(known)) {
			indexes[name] = field.Index
		}
	}
	fieldIndexes.Store(t, indexes)
	return indexes
}

// isInline reports whether JSON shows a promoted field as the struct's own, which ObjectMeta's are not.
func isInline(t reflect.Type, index []int) bool {
	for depth := 1; depth < len(index); depth++ {
		if name, _, _ := strings.Cut(t.FieldByIndex(index[:depth]).Tag.Get("json"), ","); name != "" {
			return false
		}
	}
	return true
}
