package diff

import (
	"encoding/json"
	"hash/maphash"
	"math"
	"reflect"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A node is a JSON value that is read in place. It is either decoded JSON, or a Go struct, map or
// slice with its plan. Scalars are always decoded JSON. The zero node is absent.
type node struct {
	json  any
	value reflect.Value
	plan  *plan
}

type shape int

const (
	absent shape = iota
	scalar
	object
	list
)

// encoded is an object that is kept as bytes until someone looks into it.
type encoded interface{ Decoded() client.Object }

func decoded(obj runtime.Object) runtime.Object {
	if e, ok := obj.(encoded); ok {
		return e.Decoded()
	}
	return obj
}

func root(obj runtime.Object) node {
	v := reflect.ValueOf(obj)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return node{}
	}
	if _, ok := obj.(encoded); ok {
		return root(decoded(obj))
	}
	if u, ok := obj.(runtime.Unstructured); ok {
		return node{json: u.UnstructuredContent()}
	}
	return typed(v, planOf(v.Type()))
}

func untyped(v any) node {
	switch x := v.(type) {
	case nil, string, bool, int64, map[string]any, unknown:
		return node{json: v}
	case []any:
		if len(x) == 0 {
			return node{}
		}
		return node{json: v}
	case float64:
		if x == math.Trunc(x) && math.Abs(x) < math.MaxInt64 {
			return node{json: int64(x)}
		}
		return node{json: v}
	}
	// People put Go values of any type into an unstructured object.
	return typed(reflect.ValueOf(v), planOf(reflect.TypeOf(v)))
}

func typed(v reflect.Value, p *plan) node {
	if p.opaque {
		return marshal(v)
	}
	switch p.kind {
	case reflect.String:
		return node{json: v.String()}
	case reflect.Bool:
		return node{json: v.Bool()}
	case reflect.Struct:
		return node{value: v, plan: p}
	case reflect.Pointer:
		if !v.IsNil() {
			return typed(v.Elem(), p.elem)
		}
	case reflect.Map, reflect.Slice:
		if v.Len() > 0 || p.kind == reflect.Map && !v.IsNil() {
			return node{value: v, plan: p}
		}
	case reflect.Interface:
		return untyped(v.Interface())
	case reflect.Float64:
		return untyped(v.Float())
	default:
		if v.CanInt() {
			return node{json: v.Int()}
		}
		return marshal(v)
	}
	return node{}
}

// marshal reads an opaque value. What cannot be marshalled never reaches a server, and is absent.
func marshal(v reflect.Value) node {
	if t, ok := reflect.TypeAssert[metav1.Time](v); ok && !t.IsZero() {
		return node{json: t.UTC().Format(time.RFC3339)}
	}
	// A marshaller may cache in its receiver, so it gets a copy.
	clone := reflect.New(v.Type())
	clone.Elem().Set(v)
	var decoded any
	if data, err := json.Marshal(clone.Interface()); err != nil || utiljson.Unmarshal(data, &decoded) != nil {
		return node{}
	}
	return untyped(decoded)
}

func (n node) shape() shape {
	if n.plan != nil {
		if n.plan.kind == reflect.Slice {
			return list
		}
		return object
	}
	switch n.json.(type) {
	case nil:
		return absent
	case map[string]any:
		return object
	case []any:
		return list
	}
	return scalar
}

func (n node) isStruct() bool { return n.plan != nil && n.plan.kind == reflect.Struct }

// member is absent if n is not an object.
func (n node) member(name string) node {
	switch {
	case n.plan == nil:
		m, _ := n.json.(map[string]any)
		return untyped(m[name])
	case n.plan.kind == reflect.Struct:
		if f := n.plan.field(name); f != nil {
			return f.node(f.in(n.value))
		}
	case n.plan.kind == reflect.Map:
		if v := n.value.MapIndex(reflect.ValueOf(name).Convert(n.value.Type().Key())); v.IsValid() {
			return typed(v, n.plan.elem)
		}
	}
	return node{}
}

// eachMember visits the members that are present, in no particular order.
func (n node) eachMember(visit func(name string, value node)) {
	present := func(name string, value node) {
		if value.shape() != absent {
			visit(name, value)
		}
	}
	switch {
	case n.plan == nil:
		m, _ := n.json.(map[string]any)
		for name, v := range m {
			present(name, untyped(v))
		}
	case n.plan.kind == reflect.Struct:
		for i := range n.plan.fields {
			f := &n.plan.fields[i]
			present(f.name, f.node(f.in(n.value)))
		}
	case n.plan.kind == reflect.Map:
		for entries := n.value.MapRange(); entries.Next(); {
			present(entries.Key().String(), typed(entries.Value(), n.plan.elem))
		}
	}
}

func (n node) isEmptyObject() bool {
	empty := n.shape() == object
	n.eachMember(func(string, node) { empty = false })
	return empty
}

// len is zero if n is not a list.
func (n node) len() int {
	if n.plan != nil && n.plan.kind == reflect.Slice {
		return n.value.Len()
	}
	entries, _ := n.json.([]any)
	return len(entries)
}

func (n node) entry(i int) node {
	if n.plan != nil {
		return typed(n.value.Index(i), n.plan.elem)
	}
	return untyped(n.json.([]any)[i])
}

// text is a string or an integer as a path shows it, and otherwise empty.
func (n node) text() string {
	switch v := n.json.(type) {
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	}
	return ""
}

// decode copies n into decoded JSON.
func (n node) decode() any {
	switch n.shape() {
	case object:
		members := map[string]any{}
		n.eachMember(func(name string, value node) { members[name] = value.decode() })
		return members
	case list:
		entries := make([]any, n.len())
		for i := range entries {
			entries[i] = n.entry(i).decode()
		}
		return entries
	}
	return n.json
}

var digestSeed = maphash.MakeSeed()

// digest is equal for values that differ at most in the order of their lists.
func (n node) digest() uint64 {
	var sum uint64
	switch n.shape() {
	case object:
		n.eachMember(func(name string, value node) {
			sum += maphash.Comparable(digestSeed, maphash.String(digestSeed, name)^value.digest())
		})
		return sum
	case list:
		for i := range n.len() {
			sum += maphash.Comparable(digestSeed, n.entry(i).digest())
		}
		return ^sum
	}
	return maphash.Comparable(digestSeed, n.json)
}
