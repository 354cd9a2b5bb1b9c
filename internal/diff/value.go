package diff

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// An allowance is a path at and under which the user lets values be recorded.
type allowance struct {
	kind string // empty for every kind
	path path
}

func parseAllowance(text string) (a allowance, err error) {
	text = strings.TrimSpace(text)
	if kind, rest, ok := strings.Cut(text, ":"); ok && consistsOf(kind, "") {
		a.kind, text = kind, rest
	}
	a.path, err = parsePath(text)
	return a, err
}

// unknown stands for a value that a patch removes from an object that we have not seen.
type unknown struct{}

// show gives a value as a change records it.
func (d *Differ) show(kind string, at path, n node) string {
	if _, ok := n.json.(unknown); ok {
		return ""
	}
	value := n.decode()
	shown, ok := value, false
	switch {
	case kind == "Secret" && isSecretContent(at, n):
	case isPublic(at, n) || d.allows(kind, at):
		ok = true
	case n.shape() == object && at[:len(at)-1].listKey() == "type":
		shown, ok = summary(n), true
	}
	if s, isString := shown.(string); ok && (!isString || len(s) <= maxLiteral) {
		if text := literal(shown); text != "" && len(text) <= maxLiteral {
			return text
		}
	}
	return d.fingerprint(value)
}

func (d *Differ) allows(kind string, at path) bool {
	return slices.ContainsFunc(d.allowed, func(a allowance) bool {
		return (a.kind == "" || strings.EqualFold(a.kind, kind)) && a.path.covers(at)
	})
}

// isSecretContent reports whether a Secret's value is, or may hold, its data or kubectl's copy of it.
func isSecretContent(at path, n node) bool {
	if at[0].name != "metadata" {
		return at[0].name != "type" && at[0].name != "immutable"
	}
	return n.shape() != scalar || slices.Contains(at, step{name: corev1.LastAppliedConfigAnnotation})
}

// isPublic reports whether a value is recorded without being allowed.
func isPublic(at path, n node) bool {
	text, isString := n.json.(string)
	if !isString {
		return n.shape() == scalar || n.shape() == absent || n.isEmptyObject()
	}
	if at.fromEnd(2) == "metadata" && (at.fromEnd(1) == "labels" || at.fromEnd(1) == "finalizers") {
		return true
	}
	switch at.fromEnd(0) {
	case "image":
		// Not a ConfigMap key or an annotation of that name, nor a URL, which may hold a password.
		return !at[:len(at)-1].holdsUserKeys() && consistsOf(text, "_-./:@") && !strings.Contains(text, "://")
	case "type", "status", "reason":
		return len(at) > 2 && at.fromEnd(1) == "" && at[:len(at)-2].listKey() == "type"
	}
	return false
}

type conditionSummary struct {
	Type   string `json:"type"`
	Status string `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func summary(condition node) conditionSummary {
	return conditionSummary{keyOf(condition, "type"), keyOf(condition, "status"), keyOf(condition, "reason")}
}

// literal is value as JSON, or empty for a number that JSON cannot hold.
func literal(value any) string {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case string:
		if consistsOf(v, "_-./:@ ") {
			return `"` + v + `"`
		}
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// fingerprint is a keyed hash of decoded JSON. It is cut short, so it cannot be extended and needs
// no HMAC.
func (d *Differ) fingerprint(value any) string {
	input := append(make([]byte, 0, 256), d.key[:]...)
	if s, ok := value.(string); ok {
		input = append(append(input, '"'), s...)
	} else if text := literal(value); text != "" {
		input = append(input, text...)
	} else {
		input = append(input, fmt.Sprint(value)...)
	}
	sum := sha256.Sum256(input)
	return string(hex.AppendEncode(append(make([]byte, 0, 16), '#'), sum[:6]))
}
