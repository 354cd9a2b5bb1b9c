// Package jsontree decodes JSON into the maps, slices, int64s and float64s that an Unstructured
// holds, several times faster than encoding/json. Nesting deeper than 10,000 is refused.
package jsontree

import (
	"encoding/json"

	"github.com/go-faster/jx"
)

// Decode decodes the first value in data.
func Decode(data []byte) (any, error) { return read(jx.DecodeBytes(data)) }

// Member decodes the next value of d into an object.
func Member(d *jx.Decoder, key []byte, into map[string]any) (err error) {
	into[string(key)], err = read(d)
	return err
}

func read(d *jx.Decoder) (any, error) {
	switch d.Next() {
	case jx.String:
		return d.Str()
	case jx.Bool:
		return d.Bool()
	case jx.Number:
		number, err := d.Num()
		if whole, notWhole := json.Number(number).Int64(); err != nil || notWhole == nil {
			return whole, err
		}
		return json.Number(number).Float64()
	case jx.Object:
		members := map[string]any{}
		return members, d.ObjBytes(func(d *jx.Decoder, key []byte) error { return Member(d, key, members) })
	case jx.Array:
		entries := []any{}
		err := d.Arr(func(d *jx.Decoder) error {
			entry, err := read(d)
			entries = append(entries, entry)
			return err
		})
		return entries, err
	}
	return nil, d.Null()
}
