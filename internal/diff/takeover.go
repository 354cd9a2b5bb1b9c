package diff

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// Takeovers lists, up to the limit on changes, the fields that a write by manager took from other
// managers or removed from under them. An entry whose key may not be shown is written [*].
func Takeovers(before, after []metav1.ManagedFieldsEntry, manager string, intent model.Changes) []model.Takeover {
	if len(after) == 0 {
		return nil // The response's managedFields were stripped, which says nothing about owners.
	}
	var search *takeoverSearch
	for _, was := range before {
		if was.Manager == manager {
			continue
		}
		var is metav1.ManagedFieldsEntry
		if i := slices.IndexFunc(after, func(e metav1.ManagedFieldsEntry) bool { return sameEntry(e, was) }); i >= 0 {
			is = after[i]
		}
		if bytes.Equal(rawFields(was), rawFields(is)) {
			continue
		}
		if search == nil {
			search = newTakeoverSearch(after, manager, intent)
		}
		search.from = was
		search.fromWrote = is.Time != nil && !is.Time.Equal(was.Time)
		search.walk(nil, parseFields(was), parseFields(is), search.ours, search.others)
	}
	if search == nil {
		return nil
	}
	return search.found
}

func sameEntry(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource &&
		(a.APIVersion == b.APIVersion || a.Operation == metav1.ManagedFieldsOperationApply)
}

type takeoverSearch struct {
	// ours and others are what the writer and everyone else own after the write.
	ours, others fieldSet
	intent       []fieldpath.Path
	// truncated means that the caller may have touched anything.
	truncated bool

	from metav1.ManagedFieldsEntry
	// fromWrote means that the loser wrote in between, and may have dropped fields itself.
	fromWrote bool
	found     []model.Takeover
}

func newTakeoverSearch(after []metav1.ManagedFieldsEntry, manager string, intent model.Changes) *takeoverSearch {
	s := &takeoverSearch{ours: fieldSet{}, others: fieldSet{}}
	for _, entry := range after {
		if entry.Manager == manager {
			s.ours.add(parseFields(entry))
		} else {
			s.others.add(parseFields(entry))
		}
	}
	for _, c := range intent {
		if at, err := fieldpath.Parse(c.Path); err == nil {
			s.intent = append(s.intent, at)
		} else {
			s.truncated = true
		}
	}
	return s
}

func (s fieldSet) add(other fieldSet) {
	for element, child := range other {
		if s[element] == nil {
			s[element] = fieldSet{}
		}
		s[element].add(child)
	}
}

// walk descends what the loser owned, beside what it, the writer and all but the writer own now.
func (s *takeoverSearch) walk(at fieldpath.Path, was, is, ours, others fieldSet) {
	if len(at) > 0 && is == nil && was.ownsItself() {
		taken := ours != nil && len(was) == 0
		removed := ours == nil && others == nil
		if taken || removed && !s.fromWrote {
			s.report(at)
		}
		if taken || removed {
			return
		}
	}
	for _, element := range slices.Sorted(maps.Keys(was)) {
		if element != "." && len(at) < fieldpath.MaxDepth && len(s.found) < maxChanges {
			s.walk(append(at, elementStep(at, element)), was[element], is[element], ours[element], others[element])
		}
	}
}

func elementStep(p fieldpath.Path, element string) fieldpath.Step {
	if name, ok := strings.CutPrefix(element, "f:"); ok {
		return fieldpath.Step{Name: name}
	}
	if key := p.ListKey(); key != "" {
		if value := entryKey(element, key); value != "" {
			return fieldpath.Entry(key, []string{value}, 0)
		}
	}
	return fieldpath.Step{Kind: fieldpath.Any}
}

func (s *takeoverSearch) report(at fieldpath.Path) {
	at = redact.Keys(at)
	takeover := model.Takeover{
		Path:    at.String(),
		From:    s.from.Manager,
		Applied: s.from.Operation == metav1.ManagedFieldsOperationApply,
		Touched: s.truncated || slices.ContainsFunc(s.intent, at.Overlaps),
	}
	if !slices.Contains(s.found, takeover) {
		s.found = append(s.found, takeover)
	}
}
