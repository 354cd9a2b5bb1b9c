package middleware

import (
	"hash/maphash"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/internal/queuestate"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

var requestSeed = maphash.MakeSeed()

// keyOf takes only a namespace and a name from a request of the operator's own type: its other
// fields, and what it prints as, may hold anything.
func keyOf[R comparable](request R) queuestate.Key {
	if standard, ok := any(request).(reconcile.Request); ok {
		return queuestate.Key{NamespacedName: standard.NamespacedName}
	}
	named := nameIn(reflect.ValueOf(request), 0)
	if named.Name == "" {
		named.Name = redact.Fingerprint(strconv.FormatUint(maphash.Comparable(requestSeed, request), 16))
	}
	return queuestate.Key{NamespacedName: named, Custom: request}
}

func nameIn(v reflect.Value, depth int) (named types.NamespacedName) {
	const maxDepth = 3
	if v = reflect.Indirect(v); v.Kind() == reflect.String && depth == 0 {
		if namespace, name, qualified := strings.Cut(v.String(), "/"); qualified {
			return types.NamespacedName{Namespace: redact.Name(namespace), Name: redact.Name(name)}
		}
		return types.NamespacedName{Name: redact.Name(v.String())}
	}
	if v.Kind() != reflect.Struct || depth > maxDepth {
		return named
	}
	for i := range v.NumField() {
		field, name := v.Field(i), v.Type().Field(i).Name
		switch {
		case field.Kind() == reflect.String && strings.EqualFold(name, "name"):
			named.Name = field.String()
		case field.Kind() == reflect.String && strings.EqualFold(name, "namespace"):
			named.Namespace = field.String()
		case field.Kind() == reflect.Struct && named.Name == "":
			named = nameIn(field, depth+1)
		}
	}
	return named
}
