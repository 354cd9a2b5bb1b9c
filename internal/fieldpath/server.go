package fieldpath

import (
	"regexp"
	"strconv"
	"strings"
)

const quoted = `"(?:[^"\\]|\\.)*"`

// serverStep captures a name, or what is in brackets. serverKey captures one key of an entry.
var (
	serverStep = regexp.MustCompile(`^(?:\.([\w$/-]+)|\[((?:` + quoted + `|[^]"])*)\])`)
	serverKey  = regexp.MustCompile(`(\w*)=(` + quoted + `|[^,]*)`)
)

// FromServer reads a field path from an API error or warning. The values that
// name a list entry are left out unless a change would show them. So is whatever is not a path.
func FromServer(text string) Path {
	rest := "." + strings.TrimPrefix(text, ".")
	var p Path
	for rest != "" && len(p) < MaxDepth {
		if p.HoldsUserKeys() && rest[0] == '.' && ConsistsOf(rest, "_-./") {
			return append(p, Step{Name: rest[1:]}) // The server does not quote a key's dots.
		}
		m := serverStep.FindStringSubmatch(rest)
		if m == nil {
			return p[:max(0, len(p)-1)]
		}
		p, rest = append(p, p.serverStep(m[1], m[2])), rest[len(m[0]):]
	}
	return p
}

func (p Path) serverStep(name, bracketed string) Step {
	if name != "" {
		return Step{Name: name}
	}
	if p.HoldsUserKeys() && p.ListKey() == "" && ConsistsOf(bracketed, "_-./") {
		return Step{Name: bracketed}
	}
	if index, err := strconv.Atoi(bracketed); err == nil {
		return Step{Kind: Index, Index: index}
	}
	key := p.ListKey()
	for _, m := range serverKey.FindAllStringSubmatch(bracketed, -1) {
		if key != "" && m[1] == strings.TrimPrefix(key, Itself) {
			value, err := strconv.Unquote(m[2])
			if err != nil {
				value = m[2]
			}
			return Entry(key, []string{value}, 0)
		}
	}
	return Step{Kind: Any}
}
