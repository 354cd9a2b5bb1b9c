package recorder

import (
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

// maxAnswers bounds the calls that are remembered.
const maxAnswers = 64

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
	if isSecret(gvk) {
		v.secrets.Add(object.Decoded(obj))
	}
}

func (v *vocabulary) noteAnswer(name string, err error) {
	v.called = append(v.called[max(0, len(v.called)+1-maxAnswers):], name)
	if err != nil {
		v.answers = append(v.answers[max(0, len(v.answers)+1-maxAnswers):], err)
	}
}

// filter may be used only while the lock is held.
func (r *Reconcile) filter() redact.Filter {
	return redact.Filter{Whole: r.rec.WholeMessages, Seen: r.hasSeen, Secrets: &r.secrets}
}

// hasSeen reports whether a word is a kind, or an object's name with or without its namespace.
func (r *Reconcile) hasSeen(word string) bool {
	key := types.NamespacedName{Namespace: r.key.Namespace, Name: word}
	if namespace, name, qualified := strings.Cut(word, "/"); qualified {
		key = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if key.Name == "" {
		return false
	}
	if key.Namespace == r.key.Namespace && (key.Name == r.key.Name || word == r.key.Namespace || slices.Contains(r.called, key.Name)) {
		return true
	}
	for read := range r.reads.Lines().All() {
		if word == read.Kind || word == read.Name || word == read.Namespace || key.Name == read.Name && key.Namespace == read.Namespace {
			return true
		}
	}
	return r.rec.History.Holds(key)
}
