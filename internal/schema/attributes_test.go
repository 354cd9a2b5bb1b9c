package schema

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/otel/attribute"
)

var nilIsEmpty = cmp.Transformer("orEmpty", func(n *ReconcileNotes) ReconcileNotes {
	if n == nil {
		return ReconcileNotes{}
	}
	return *n
})

func TestEveryRecordSurvivesItsAttributes(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for spanType, l := range layouts {
		for range 10 {
			v, _ := quick.Value(l.record, random)
			want := v.Addr().Interface().(Record)
			attrs := Attributes(want)
			if set := attribute.NewSet(Attributes(want)...); set.Len() != len(attrs) {
				t.Fatalf("%s uses a key twice", spanType)
			}
			got, err := Decode(attrs)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), nilIsEmpty); diff != "" {
				t.Fatalf("%s (-want +got):\n%s", spanType, diff)
			}
		}
	}
}

func TestZeroFieldsAreLeftOut(t *testing.T) {
	attrs := Attributes(&Call{Verb: Get, Intent: []Change{}, Notes: &CallNotes{}})
	if len(attrs) != 2 {
		t.Errorf("got %v, want the type and the verb", attrs)
	}
	got, err := Decode(attrs)
	if err != nil || !reflect.DeepEqual(got, &Call{Verb: Get}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestListsAreWhatEncodingJSONWrites(t *testing.T) {
	triggers := []Trigger{{Why: Timer}, {Why: Updated, Object: Object{Kind: "Pod", Name: "a\"\n"}, Cause: &Cause{TraceID: "1"}, Count: 2}}
	want, _ := json.Marshal(triggers)
	if got := Attributes(&Reconcile{Triggers: triggers})[1].Value.AsString(); got != string(want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	for _, a := range Attributes(&Call{Site: "a\xffb", Intent: []Change{{Path: "a\xffb"}}})[1:] {
		if s := a.Value.AsString(); !utf8.ValidString(s) || !strings.Contains(s, "a\uFFFDb") {
			t.Errorf("%s = %q", a.Key, s)
		}
	}
}

func TestABadValueNamesItsAttribute(t *testing.T) {
	for _, key := range []string{"rtrace.seq", "rtrace.gone", "rtrace.triggers"} {
		_, err := Decode(append(Attributes(&Reconcile{}), attribute.String(key, `[{"why`)))
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
