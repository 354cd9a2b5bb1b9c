package recorder

import (
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// vocabulary is what a reconcile has handled that decides which words of its errors are recorded.
type vocabulary struct {
	// answers are the latest errors of its calls, kept to take their text out of its own.
	answers []error
	// called are the names of the objects of its calls.
	called  []string
	secrets redact.Secrets
}

func isSecret(gvk kschema.GroupVersionKind) bool { return gvk.Kind == "Secret" && gvk.Group == "" }

func (v *vocabulary) noteSecret(gvk kschema.GroupVersionKind, obj client.Object) {
	if !isSecret(gvk) {
		return
	}
	if encoded, ok := obj.(interface{ Decoded() client.Object }); ok {
		obj = encoded.Decoded()
	}
	v.secrets.Add(obj)
}

func (v *vocabulary) noteAnswer(object schema.Object, err error) {
	v.called = append(v.called[max(0, len(v.called)+1-maxReadLines):], object.Name)
	if err != nil {
		v.answers = append(v.answers[max(0, len(v.answers)+1-maxReadLines):], err)
	}
}

// filter may be used only while the lock is held.
func (p *Pass) filter() redact.Filter {
	return redact.Filter{Whole: p.rec.WholeMessages, Seen: p.hasSeen, Secrets: &p.secrets}
}

// hasSeen reports whether a word is a kind, or an object's name with or without its namespace.
func (p *Pass) hasSeen(word string) bool {
	key := types.NamespacedName{Namespace: p.key.Namespace, Name: word}
	if namespace, name, qualified := strings.Cut(word, "/"); qualified {
		key = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if key.Name == "" {
		return false
	}
	if key.Namespace == p.key.Namespace && (key.Name == p.key.Name || word == p.key.Namespace || slices.Contains(p.called, key.Name)) {
		return true
	}
	for read := range schema.Reads(p.lines).All() {
		if word == read.Kind || word == read.Name || word == read.Namespace || key.Name == read.Name && key.Namespace == read.Namespace {
			return true
		}
	}
	return p.rec.History.Holds(key)
}
