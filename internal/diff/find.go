package diff

import (
	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

// find gives the value at p. It is not known where the Go type that was searched has no such field.
func find(p fieldpath.Path, n node) (value node, known bool) {
	for _, s := range p {
		switch {
		case s.Kind == fieldpath.Index && s.Index < n.len():
			n = n.entry(s.Index)
		case s.Kind == fieldpath.Key:
			n = findEntry(n, s.Name, s.Value)
		case s.Kind != fieldpath.Member:
			return node{}, true
		case n.shape() == list:
			n = findEntry(n, fieldpath.Itself, s.Name)
		case redact.IsFingerprint(s.Name):
			n = findHidden(n, s.Name)
		case n.isStruct() && n.plan.field(s.Name) == nil:
			return node{}, false
		default:
			n = n.member(s.Name)
		}
	}
	return n, true
}

func findHidden(object node, fingerprint string) (found node) {
	object.eachMember(func(name string, value node) {
		if redact.StandsFor(fingerprint, name) {
			found = value
		}
	})
	return found
}

func findEntry(entries node, key, value string) node {
	for i := range entries.len() {
		if entry := entries.entry(i); redact.StandsFor(value, keyOf(entry, key)) {
			return entry
		}
	}
	return node{}
}
