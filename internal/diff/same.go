package diff

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// same is the quick test that lets the walk skip nearly all of an object. True is certain. False
// only means that the walk must look closer.
func same(a, b node) bool {
	if a.plan == nil && b.plan == nil {
		return sameJSON(a.json, b.json)
	}
	return a.plan == b.plan && a.plan.same(a.value, b.value)
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case nil, bool, int64, float64:
		return a == b
	}
	return false
}

func (p *plan) same(a, b reflect.Value) bool {
	switch {
	case p.sameLeaf != nil:
		return p.sameLeaf(a, b)
	case p.opaque && a.CanAddr() && b.CanAddr():
		return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
	case p.opaque:
		return reflect.DeepEqual(a.Interface(), b.Interface())
	}
	switch p.kind {
	case reflect.Struct:
		return p.sameStruct(a, b)
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return p.elem.same(a.Elem(), b.Elem())
	case reflect.Slice:
		n := a.Len()
		if n != b.Len() {
			return false
		}
		for i := range n {
			if !p.elem.same(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		return p.sameMap(a, b)
	case reflect.Interface:
		return same(untyped(a.Interface()), untyped(b.Interface()))
	case reflect.String:
		return a.String() == b.String()
	case reflect.Int32, reflect.Int64:
		return a.Int() == b.Int()
	}
	return a.Comparable() && a.Equal(b)
}

// sameStruct is where a typed diff spends its time, so the commonest fields take no call.
func (p *plan) sameStruct(a, b reflect.Value) bool {
	for _, f := range p.parts {
		x, y := a.Field(f.index), b.Field(f.index)
		var ok bool
		switch f.kind {
		case reflect.String:
			ok = x.String() == y.String()
		case reflect.Bool:
			ok = x.Bool() == y.Bool()
		case reflect.Int32, reflect.Int64:
			ok = x.Int() == y.Int()
		case reflect.Pointer, reflect.Slice, reflect.Map:
			ok = x.IsNil() && y.IsNil() || f.plan.same(x, y)
		default:
			ok = f.plan.same(x, y)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (p *plan) sameMap(a, b reflect.Value) bool {
	if a.Len() != b.Len() || a.Len() == 0 {
		return a.Len() == b.Len() && a.IsNil() == b.IsNil()
	}
	key, x := reflect.New(a.Type().Key()).Elem(), reflect.New(a.Type().Elem()).Elem()
	for entries := a.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		x.SetIterValue(entries)
		if y := b.MapIndex(key); !y.IsValid() || !p.elem.same(x, y) {
			return false
		}
	}
	return true
}

var leafComparers = map[reflect.Type]func(a, b reflect.Value) bool{
	reflect.TypeFor[[]byte]():             func(a, b reflect.Value) bool { return bytes.Equal(a.Bytes(), b.Bytes()) },
	reflect.TypeFor[resource.Quantity]():  comparer(sameQuantity),
	reflect.TypeFor[intstr.IntOrString](): comparer(func(a, b intstr.IntOrString) bool { return a == b }),
	reflect.TypeFor[metav1.Time]():        comparer(func(a, b metav1.Time) bool { return a.Time.Equal(b.Time) }),
	reflect.TypeFor[map[string]string](): comparer(func(a, b map[string]string) bool {
		return (a == nil) == (b == nil) && maps.Equal(a, b)
	}),
	reflect.TypeFor[corev1.ResourceList](): comparer(func(a, b corev1.ResourceList) bool {
		return (a == nil) == (b == nil) && maps.EqualFunc(a, b, sameQuantity)
	}),
	reflect.TypeFor[runtime.RawExtension](): comparer(func(a, b runtime.RawExtension) bool {
		return a.Object == nil && b.Object == nil && bytes.Equal(a.Raw, b.Raw)
	}),
}

func comparer[T any](same func(a, b T) bool) func(a, b reflect.Value) bool {
	return func(a, b reflect.Value) bool {
		x, _ := reflect.TypeAssert[T](a)
		y, _ := reflect.TypeAssert[T](b)
		return same(x, y)
	}
}

// sameQuantity takes copies, because Cmp and String write to their receiver.
func sameQuantity(a, b resource.Quantity) bool {
	if a == b {
		return true
	}
	x, y := a, b // Only these escape to the heap.
	return x.Format == y.Format && x.Cmp(y) == 0
}
