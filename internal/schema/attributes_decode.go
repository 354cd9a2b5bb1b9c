package schema

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"strconv"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/otel/attribute"
)

// Decode is the inverse of Attributes. It returns nil for a span of other software.
func Decode(attrs []attribute.KeyValue) (Record, error) {
	for _, a := range attrs {
		l := layouts[Type(a.Value.AsString())]
		if a.Key != TypeKey || l == nil {
			continue
		}
		r := reflect.New(l.record).Interface().(Record)
		var d Decoder
		d.Begin(r)
		for _, a := range attrs {
			if err := d.Set([]byte(a.Key), []byte(a.Value.String())); err != nil {
				return nil, err
			}
		}
		return r, nil
	}
	return nil, nil
}

// Decoder fills Records from attributes. Records of one Decoder share the strings that they have
// in common. The zero value is ready for use, by one goroutine.
type Decoder struct {
	layout *layout
	record reflect.Value
	json   jx.Decoder
	// recent is a cache indexed by hash: unlike a map, it does not grow with the strings that come once.
	recent [1 << 13]string
}

var seed = maphash.MakeSeed()

// Intern returns text as a string, in memory that it shares with a recent equal one.
func (d *Decoder) Intern(text []byte) string {
	slot := &d.recent[maphash.Bytes(seed, text)%uint64(len(d.recent))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}

// Begin makes r the Record that Set fills.
func (d *Decoder) Begin(r Record) {
	d.layout, d.record = layouts[r.SpanType()], reflect.ValueOf(r).Elem()
}

// Set stores one attribute, and ignores an unknown key. A number or a boolean comes as its text,
// because some of Jaeger's stores keep no types.
func (d *Decoder) Set(key, value []byte) error {
	at, known := d.layout.byKey[string(key)]
	if !known {
		return nil
	}
	v := d.record
	for _, i := range at.within {
		if v = v.Field(i); v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
	}
	if err := d.store(&at.field, v.Field(at.index), value); err != nil {
		return fmt.Errorf("attribute %s: %w", at.key, err)
	}
	return nil
}

func (d *Decoder) store(f *field, v reflect.Value, value []byte) error {
	switch {
	case f.kind == reflect.String:
		v.SetString(d.Intern(value))
		return nil
	case f.kind == reflect.Bool:
		b, err := strconv.ParseBool(string(value))
		v.SetBool(b)
		return err
	case f.json != nil:
		v.SetZero()
		d.json.ResetBytes(value)
		return d.read(f.json, v)
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	v.SetInt(n)
	return err
}
