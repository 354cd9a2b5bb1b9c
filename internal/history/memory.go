package history

import (
	"reflect"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// footprint is about how many bytes obj occupies. A Size method would not do: a custom resource
// inherits that of its metadata.
func footprint(obj client.Object) int { return bytesBehind(reflect.ValueOf(obj), 0) }

// bytesBehind counts what v points to, but not v itself.
func bytesBehind(v reflect.Value, depth int) (n int) {
	const maxDepth, mapEntry = 100, 32
	if depth++; depth > maxDepth {
		return 0
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return int(v.Elem().Type().Size()) + bytesBehind(v.Elem(), depth)
		}
	case reflect.Struct:
		for _, i := range indirectFields(v.Type()) {
			n += bytesBehind(v.Field(i), depth)
		}
	case reflect.Slice:
		elem := v.Type().Elem()
		n = v.Cap() * int(elem.Size())
		for i := 0; i < v.Len() && isIndirect(elem); i++ {
			n += bytesBehind(v.Index(i), depth)
		}
	case reflect.Map:
		n = v.Len() * (mapEntry + int(v.Type().Elem().Size()))
		for entries := v.MapRange(); entries.Next(); {
			n += bytesBehind(entries.Key(), depth) + bytesBehind(entries.Value(), depth)
		}
	}
	return n
}

func isIndirect(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return true
	}
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() // Times share their Location.
}

var indirect sync.Map // reflect.Type to []int

// indirectFields lists the fields of a struct that may point to further memory.
func indirectFields(t reflect.Type) (fields []int) {
	if cached, ok := indirect.Load(t); ok {
		return cached.([]int)
	}
	for i := range t.NumField() {
		if isIndirect(t.Field(i).Type) {
			fields = append(fields, i)
		}
	}
	indirect.Store(t, fields)
	return fields
}

// shareMemory reports whether one object is a shallow copy of the other. The first map, slice or
// pointer that they hold decides.
func shareMemory(a, b client.Object) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	if x.Type() != y.Type() || x.Kind() != reflect.Pointer || x.Elem().Kind() != reflect.Struct {
		return false
	}
	shared, _ := firstReference(x.Elem(), y.Elem())
	return shared
}

func firstReference(a, b reflect.Value) (shared, found bool) {
	for _, i := range indirectFields(a.Type()) {
		switch x, y := a.Field(i), b.Field(i); x.Kind() {
		case reflect.Struct:
			if shared, found = firstReference(x, y); found {
				return shared, true
			}
		case reflect.Map, reflect.Pointer, reflect.Slice:
			// What has no size has no address of its own.
			if !x.IsNil() && x.Type().Elem().Size() > 0 && (x.Kind() != reflect.Slice || x.Len() > 0) {
				return x.Pointer() == y.Pointer(), true
			}
		}
	}
	return false, false
}
