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
type Value struct{ v reflect.Value }

// Of returns the whole of obj.
func Of(obj runtime.Object) Value {
	if encoded, ok := obj.(interface{ Decoded() client.Object }); ok {
		obj = encoded.Decoded()
	}
	if u, ok := obj.(runtime.Unstructured); ok {
		return valueOf(reflect.ValueOf(u.UnstructuredContent()))
	}
	return valueOf(reflect.ValueOf(obj))
}

func valueOf(v reflect.Value) Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return Value{v}
}

// Exists reports whether the object, or its Go type, has this part.
func (v Value) Exists() bool { return v.v.IsValid() }

// Field returns a member.
func (v Value) Field(name string) Value {
	switch v.v.Kind() {
	case reflect.Map:
		members, _ := reflect.TypeAssert[map[string]any](v.v)
		return valueOf(reflect.ValueOf(members[name]))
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

// Int returns a whole number.
func (v Value) Int() int64 {
	if !v.v.CanInt() {
		return 0
	}
	return v.v.Int()
}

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
