package diff

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type stepKind uint8

const (
	memberStep stepKind = iota // .name or ["name"], which is also how a finalizer is named
	keyStep                    // [name=value]
	indexStep                  // [index]
	anyStep                    // [*]
)

type step struct {
	kind        stepKind
	name, value string
	index       int
}

type path []step

// Under reports whether path is prefix or lies below it.
func Under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return ok && (rest == "" || prefix == "" || rest[0] == '.' || rest[0] == '[')
}

func (p path) String() string {
	text := make([]byte, 0, 128)
	for i, s := range p {
		switch {
		case s.kind == anyStep:
			text = append(text, "[*]"...)
		case s.kind == indexStep:
			text = append(strconv.AppendInt(append(text, '['), int64(s.index), 10), ']')
		case s.kind == keyStep:
			text = append(append(append(text, '['), s.name...), '=')
			if consistsOf(s.value, "_-./") {
				text = append(text, s.value...)
			} else {
				text = appendQuoted(text, s.value)
			}
			text = append(text, ']')
		case !consistsOf(s.name, "_") || p[:i].holdsUserKeys():
			text = append(appendQuoted(append(text, '['), s.name), ']')
		case i == 0:
			text = append(text, s.name...)
		default:
			text = append(append(text, '.'), s.name...)
		}
	}
	if len(text) > maxPath {
		return strings.ToValidUTF8(string(text[:maxPath]), "") + "…"
	}
	return string(text)
}

func appendQuoted(text []byte, s string) []byte {
	return strconv.AppendQuote(text, s[:min(len(s), maxPath)])
}

// consistsOf reports whether s is one or more ASCII letters, digits and characters of extra.
func consistsOf(s, extra string) bool {
	for _, c := range []byte(s) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return s != ""
}

// holdsUserKeys reports whether the members at p are named by users rather than by an API.
func (p path) holdsUserKeys() bool {
	switch p.fromEnd(0) {
	case "labels", "annotations", "finalizers", "matchLabels", "nodeSelector":
		return true
	case "data", "stringData", "binaryData":
		return len(p) == 1
	}
	return false
}

// fromEnd is the name of the member n steps before the last, if that step is a member.
func (p path) fromEnd(n int) string {
	if i := len(p) - 1 - n; i >= 0 && p[i].kind == memberStep {
		return p[i].name
	}
	return ""
}

// parsePath is the inverse of String.
func parsePath(text string) (path, error) {
	rest := text
	if !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	p := make(path, 0, 6)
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
func parseStep(text string) (s step, rest string, ok bool) {
	opening, text := text[0], text[1:]
	if opening != '[' {
		end := strings.IndexAny(text, ".[")
		if end < 0 {
			end = len(text)
		}
		return step{name: text[:end]}, text[end:], opening == '.' && consistsOf(text[:end], "_-")
	}
	if key, value, _ := strings.Cut(text, "="); consistsOf(key, "_") {
		s, text = step{kind: keyStep, name: key}, value
	}
	inQuotes, err := strconv.QuotedPrefix(text)
	content, rest, ok := strings.Cut(text[len(inQuotes):], "]")
	if err == nil {
		ok = ok && content == ""
		content, _ = strconv.Unquote(inQuotes) // QuotedPrefix has checked it.
	}
	switch {
	case s.kind == keyStep:
		s.value, ok = content, ok && (err == nil || content != "" && content[0] != '"')
	case err == nil:
		s.name = content
	case content == "*":
		s.kind = anyStep
	default:
		s.kind = indexStep
		s.index, err = strconv.Atoi(content)
		ok = ok && err == nil && s.index >= 0
	}
	return s, rest, ok
}

// covers reports whether other is at or under p, in which [*] stands for any step.
func (p path) covers(other path) bool {
	if len(p) > len(other) {
		return false
	}
	for i, s := range p {
		if s.kind != anyStep && s != other[i] {
			return false
		}
	}
	return true
}

// overlaps reports whether one path may be at or under the other. Entries that the two name in
// different ways may be the same entry.
func (p path) overlaps(other path) bool {
	for i := range min(len(p), len(other)) {
		if p[i].kind == other[i].kind && p[i] != other[i] {
			return false
		}
	}
	return true
}

// find gives the value at p. It is not known where the Go type that was searched has no such field.
func (p path) find(n node) (value node, known bool) {
	for _, s := range p {
		switch {
		case s.kind == indexStep && s.index < n.len():
			n = n.entry(s.index)
		case s.kind == keyStep:
			n = findEntry(n, s.name, s.value)
		case s.kind != memberStep:
			return node{}, true
		case n.shape() == list:
			n = findEntry(n, itself, s.name)
		case n.isStruct() && n.plan.field(s.name) == nil:
			return node{}, false
		default:
			n = n.member(s.name)
		}
	}
	return n, true
}

func findEntry(entries node, key, value string) node {
	for i := range entries.len() {
		if entry := entries.entry(i); keyOf(entry, key) == value {
			return entry
		}
	}
	return node{}
}

const quoted = `"(?:[^"\\]|\\.)*"`

// serverStep captures a name, or what is in brackets. serverKey captures one key of an entry.
var (
	serverStep = regexp.MustCompile(`^(?:\.([\w$/-]+)|\[((?:` + quoted + `|[^]"])*)\])`)
	serverKey  = regexp.MustCompile(`(\w*)=(` + quoted + `|[^,]*)`)
)

// ServerPath rewrites a field path from an API error or warning as a change's path. The values that
// name a list entry are left out unless a change would show them. So is whatever is not a path.
func ServerPath(text string) string {
	rest := "." + strings.TrimPrefix(text, ".")
	var p path
	for rest != "" && len(p) < maxDepth {
		if p.holdsUserKeys() && rest[0] == '.' && consistsOf(rest, "_-./") {
			return append(p, step{name: rest[1:]}).String() // The server does not quote a key's dots.
		}
		m := serverStep.FindStringSubmatch(rest)
		if m == nil {
			return p[:max(0, len(p)-1)].String()
		}
		p, rest = append(p, p.serverStep(m[1], m[2])), rest[len(m[0]):]
	}
	return p.String()
}

func (p path) serverStep(name, bracketed string) step {
	if name != "" {
		return step{name: name}
	}
	if p.holdsUserKeys() && p.listKey() == "" && consistsOf(bracketed, "_-./") {
		return step{name: bracketed}
	}
	if index, err := strconv.Atoi(bracketed); err == nil {
		return step{kind: indexStep, index: index}
	}
	key := p.listKey()
	for _, m := range serverKey.FindAllStringSubmatch(bracketed, -1) {
		if key != "" && m[1] == strings.TrimPrefix(key, itself) {
			value, err := strconv.Unquote(m[2])
			if err != nil {
				value = m[2]
			}
			return entryStep(key, []string{value}, 0)
		}
	}
	return step{kind: anyStep}
}
