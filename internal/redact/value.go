package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
)

// MaxLiteral is the length in bytes past which even an allowed value is a fingerprint.
const MaxLiteral = 512

// Values decides which of an object's values are recorded. The zero value allows no further path.
type Values struct{ allowed []allowance }

// An allowance is a path at and under which the user lets values be recorded.
type allowance struct {
	kind string // empty for every kind
	path fieldpath.Path
}

// Allow also records the values at and under some paths. They are written like a change's path,
// optionally led by "Kind:", with [*] for any entry or key. A Secret's content is never recorded.
func Allow(paths []string) (v Values, err error) {
	for _, text := range paths {
		a, rest := allowance{}, strings.TrimSpace(text)
		if kind, after, ok := strings.Cut(rest, ":"); ok && fieldpath.ConsistsOf(kind, "") {
			a.kind, rest = kind, after
		}
		if a.path, err = fieldpath.Parse(rest); err != nil {
			return Values{}, fmt.Errorf(`allowed path %q: %w; write it like spec.mode, spec.users[*].role or Pod:metadata.annotations["example.com/hash"]`, text, err)
		}
		v.allowed = append(v.allowed, a)
	}
	return v, nil
}

// Show gives decoded JSON as a change records it: a literal, or a fingerprint.
func (v Values) Show(kind string, at fieldpath.Path, value any) string {
	text := ""
	switch {
	case kind == "Secret" && isSecretContent(at, value):
	case v.allows(kind, at) || isPublic(at, value):
		if s, isString := value.(string); !isString || len(s) <= MaxLiteral {
			text = Literal(value)
		}
	case at[0].Name == "status":
		text = summary(at, value)
	}
	if text == "" || len(text) > MaxLiteral {
		return Fingerprint(value)
	}
	return text
}

func (v Values) allows(kind string, at fieldpath.Path) bool {
	return slices.ContainsFunc(v.allowed, func(a allowance) bool {
		return (a.kind == "" || strings.EqualFold(a.kind, kind)) && a.path.Covers(at)
	})
}

// isSecretContent reports whether a Secret's value is, or may hold, its data or kubectl's copy of it.
func isSecretContent(at fieldpath.Path, value any) bool {
	if at[0].Name != "metadata" {
		return at[0].Name != "type" && at[0].Name != "immutable"
	}
	switch value.(type) {
	case map[string]any, []any, nil:
		return true
	}
	return slices.Contains(at, fieldpath.Step{Name: corev1.LastAppliedConfigAnnotation})
}

// isPublic reports whether a value is recorded without being allowed.
func isPublic(at fieldpath.Path, value any) bool {
	switch v := value.(type) {
	case nil, bool:
		return true
	case map[string]any:
		return len(v) == 0
	case int64, float64:
		return !underCredential(at)
	case string:
		if at.FromEnd(2) == "metadata" && at.FromEnd(1) == "finalizers" {
			return !isOpaque(v)
		}
		return isPublicText(at, v) && !underCredential(at)
	}
	return false
}

// An image reference has "@" only before its digest.
var imageReference = regexp.MustCompile(`^[\w.:-]+(/[\w.:-]+)*(@sha\d+:[0-9a-f]+)?$`)

func isPublicText(at fieldpath.Path, text string) bool {
	if at.FromEnd(2) == "metadata" && at.FromEnd(1) == "labels" {
		return !isOpaque(text) && (text == "" || fieldpath.ConsistsOf(text, "_-."))
	}
	if at[:len(at)-1].HoldsUserKeys() {
		return false
	}
	switch at.FromEnd(0) {
	case "image":
		return len(text) <= MaxLiteral && imageReference.MatchString(text)
	case "phase", "reason":
		return at[0].Name == "status" && IsWord(text)
	case "status":
		return isCondition(at[:len(at)-1]) && IsWord(text)
	case "type":
		return isCondition(at[:len(at)-1]) && !isOpaque(text)
	}
	return false
}

func isCondition(at fieldpath.Path) bool {
	return len(at) > 1 && at.FromEnd(0) == "" && at[:len(at)-1].ListKey() == "type"
}

// brief is what may be recorded of a condition or a container's status that comes or goes whole.
type brief struct {
	Type     string `json:"type,omitempty"`
	Status   string `json:"status,omitempty"`
	State    string `json:"state,omitempty"`
	Reason   string `json:"reason,omitempty"`
	ExitCode int64  `json:"exitCode,omitempty"`
}

func summary(at fieldpath.Path, value any) string {
	entry, _ := value.(map[string]any)
	shown := func(in map[string]any, key string) string {
		text, _ := in[key].(string)
		if text == "" || isPublic(append(slices.Clip(at), fieldpath.Step{Name: key}), text) {
			return text
		}
		return Fingerprint(text)
	}
	if entry != nil && isCondition(at) {
		return Literal(brief{Type: shown(entry, "type"), Status: shown(entry, "status"), Reason: shown(entry, "reason")})
	}
	states, _ := entry["state"].(map[string]any)
	for _, name := range []string{"waiting", "terminated"} {
		if state, ok := states[name].(map[string]any); ok && len(at) == 3 && at[:2].ListKey() == "name" {
			exitCode, _ := state["exitCode"].(int64)
			return Literal(brief{State: name, Reason: shown(state, "reason"), ExitCode: exitCode})
		}
	}
	return ""
}
