package jsontree

import (
	"reflect"
	"testing"
	"unicode/utf8"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func FuzzAgreesWithKubernetes(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2.5,1e3,99999999999999999999,null,true,[],{}],"\u00e9\n":"\ud83d\ude00"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Decode(data)
		var want any
		if utf8.Valid(data) && utiljson.Unmarshal(data, &want) == nil && (err != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("got %#v, %v; want %#v", got, err, want)
		}
	})
}
