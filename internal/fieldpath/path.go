// Package fieldpath names the fields of a Kubernetes object, as a change's path shows them.
package fieldpath

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	// MaxDepth is the number of steps at which a subtree counts as one value.
	MaxDepth = 32
	// maxLength is the length in bytes at which a path's text is cut and ends in an ellipsis.
	maxLength = 512
)

// Kind is how a Step names what it leads to.
type Kind uint8

// The kinds of step.
const (
	Member Kind = iota // .name or ["name"], which is also how a finalizer is named
	Key                // [name=value]
	Index              // [index]
	Any                // [*]
)

// Step leads to a member of an object or an entry of a list.
type Step struct {
	Kind        Kind
	Name, Value string
	Index       int
}

// Path leads from the top of an object to one of its values.
type Path []Step

// Under reports whether path is prefix or lies below it.
func Under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return ok && (rest == "" || prefix == "" || rest[0] == '.' || rest[0] == '[')
}

func (p Path) String() string {
	text := make([]byte, 0, 128)
	for i, s := range p {
		switch {
		case s.Kind == Any:
			text = append(text, "[*]"...)
		case s.Kind == Index:
			text = append(strconv.AppendInt(append(text, '['), int64(s.Index), 10), ']')
		case s.Kind == Key:
			text = append(append(append(text, '['), s.Name...), '=')
			if ConsistsOf(s.Value, "_-./") {
				text = append(text, s.Value...)
			} else {
				text = appendQuoted(text, s.Value)
			}
			text = append(text, ']')
		case !ConsistsOf(s.Name, "_") || p[:i].HoldsUserKeys():
			text = append(appendQuoted(append(text, '['), s.Name), ']')
		case i == 0:
			text = append(text, s.Name...)
		default:
			text = append(append(text, '.'), s.Name...)
		}
	}
	if len(text) > maxLength {
		return strings.ToValidUTF8(string(text[:maxLength]), "") + "…"
	}
	return string(text)
}

func appendQuoted(text []byte, s string) []byte {
	return strconv.AppendQuote(text, s[:min(len(s), maxLength)])
}

// ConsistsOf reports whether s is one or more ASCII letters, digits and characters of extra.
func ConsistsOf(s, extra string) bool {
	for _, c := range []byte(s) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return s != ""
}

// HoldsUserKeys reports whether the members at p are named by users rather than by an API.
func (p Path) HoldsUserKeys() bool {
	switch p.FromEnd(0) {
	case "labels", "annotations", "finalizers", "matchLabels", "nodeSelector":
		return true
	case "data", "stringData", "binaryData":
		return len(p) == 1
	}
	return false
}

// FromEnd is the name of the member n steps before the last, if that step is a member.
func (p Path) FromEnd(n int) string {
	if i := len(p) - 1 - n; i >= 0 && p[i].Kind == Member {
		return p[i].Name
	}
	return ""
}

// Parse is the inverse of String.
func Parse(text string) (Path, error) {
	rest := text
	if !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	p := make(Path, 0, 6)
	for rest != "" {
		s, after, ok := parseStep(rest)
		if !ok {
			return nil, fmt.Errorf("cannot read it from %q on", text[max(0, len(text)-len(rest)):])
		}
		p, rest = append(p, s), after
	}
	return p, nil
}

// parseStep reads the step that text starts with.
func parseStep(text string) (s Step, rest string, ok bool) {
	opening, text := text[0], text[1:]
	if opening != '[' {
		end := strings.IndexAny(text, ".[")
		if end < 0 {
			end = len(text)
		}
		return Step{Name: text[:end]}, text[end:], opening == '.' && ConsistsOf(text[:end], "_-")
	}
	if key, value, _ := strings.Cut(text, "="); ConsistsOf(key, "_") {
		s, text = Step{Kind: Key, Name: key}, value
	}
	inQuotes, err := strconv.QuotedPrefix(text)
	content, rest, ok := strings.Cut(text[len(inQuotes):], "]")
	if err == nil {
		ok = ok && content == ""
		content, _ = strconv.Unquote(inQuotes) // QuotedPrefix has checked it.
	}
	switch {
	case s.Kind == Key:
		s.Value, ok = content, ok && (err == nil || content != "" && content[0] != '"')
	case err == nil:
		s.Name = content
	case content == "*":
		s.Kind = Any
	default:
		s.Kind = Index
		s.Index, err = strconv.Atoi(content)
		ok = ok && err == nil && s.Index >= 0
	}
	return s, rest, ok
}

// Covers reports whether other is at or under p, in which [*] stands for any step.
func (p Path) Covers(other Path) bool {
	if len(p) > len(other) {
		return false
	}
	for i, s := range p {
		if s.Kind != Any && s != other[i] {
			return false
		}
	}
	return true
}

// Overlaps reports whether one path may be at or under the other. Entries that the two name in
// different ways may be the same entry.
func (p Path) Overlaps(other Path) bool {
	for i := range min(len(p), len(other)) {
		if p[i].Kind == other[i].Kind && p[i] != other[i] {
			return false
		}
	}
	return true
}
