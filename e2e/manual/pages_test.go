// Package manual tests that README.md and docs/ show only what works.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
)

// pages gives the text of each page by its path from the checkout's top.
func pages(t *testing.T) map[string]string {
	t.Helper()
	docs, err := filepath.Glob(filepath.Join(programs.Root(), "docs", "*.md"))
	programs.Must(t, err)
	all := map[string]string{}
	for _, path := range append(docs, filepath.Join(programs.Root(), "README.md")) {
		text, err := os.ReadFile(path)
		programs.Must(t, err)
		all[strings.TrimPrefix(path, programs.Root()+"/")] = string(text)
	}
	return all
}

// block is a fenced piece of code.
type block struct {
	page           string
	line           int
	language, code string
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func blocks(t *testing.T, languages ...string) (found []block) {
	t.Helper()
	for page, text := range pages(t) {
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			if language := text[at[2]:at[3]]; slices.Contains(languages, language) {
				found = append(found, block{page, 1 + strings.Count(text[:at[4]], "\n"), language, text[at[4]:at[5]]})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no block of %v", languages)
	}
	return found
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	inlineCode  = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for page, text := range all {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(fence.ReplaceAllString(text, ""), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(filepath.Join(programs.Root(), target)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			hasAnchor := func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == match[2]
			}
			if match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(all[target], -1), hasAnchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, match[2])
			}
		}
	}
}
