package diff

import (
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/redact"
)

// maxOperations is the API server's limit on a JSON patch.
const maxOperations = 10000

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from"`
	Value any    `json:"value"`
}

// jsonPatch walks a JSON patch and reports whether it is locked. It does not use a patch library,
// which stops where a patch does not fit: base may be stale or unknown, and what the caller asked
// for is wanted all the same.
func (w *walker) jsonPatch(base node, body []byte) bool {
	var ops []operation
	if utiljson.Unmarshal(body, &ops) != nil || len(ops) > maxOperations {
		return false
	}
	before := map[string]any{}
	for _, op := range ops {
		if op.Op != "test" {
			copyAlong(before, base, tokens(op.Path))
		}
		if op.From != "" {
			copyAlong(before, base, tokens(op.From))
		}
	}
	after := untyped(before).decode()
	copied := 0
	for _, op := range ops {
		switch op.Op {
		case "remove":
			if at := tokens(op.Path); base.shape() == absent && len(at) > 0 {
				edit(before, at, "replace", unknown{})
			}
		case "move", "copy":
			op.Value = pointedAt(untyped(after), tokens(op.From)).decode()
			// Each copy can double the object.
			if copied += len(redact.Literal(op.Value)); copied > 3<<20 {
				return false
			}
			if op.Op == "move" {
				after = edit(after, tokens(op.From), "remove", nil)
			}
		case "test":
			continue
		}
		after = edit(after, tokens(op.Path), op.Op, op.Value)
	}
	w.members(node{json: before}, untyped(after))
	return isLocked(ops)
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

func tokens(pointer string) []string {
	parts := strings.SplitN(pointer, "/", fieldpath.MaxDepth+2)[1:]
	for i, part := range parts {
		parts[i] = unescapeToken.Replace(part)
	}
	return parts
}

// copyAlong copies into part what lies at the pointer in base, or the first list on the way there.
func copyAlong(part map[string]any, base node, pointer []string) {
	if len(pointer) == 0 {
		base.eachMember(func(name string, value node) { part[name] = value.decode() })
		return
	}
	name := pointer[0]
	switch old := base.member(name); {
	case old.shape() == object:
		if part[name] == nil {
			part[name] = map[string]any{}
		}
		copyAlong(part[name].(map[string]any), old, pointer[1:])
	case old.shape() != absent && part[name] == nil:
		part[name] = old.decode()
	}
}

func pointedAt(n node, pointer []string) node {
	for _, token := range pointer {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < n.len() {
			n = n.entry(i)
		} else {
			n = n.member(token)
		}
	}
	return n
}

// edit returns doc with one operation applied, making whatever parents are missing.
func edit(doc any, pointer []string, op string, value any) any {
	if len(pointer) == 0 {
		return value
	}
	token, rest := pointer[0], pointer[1:]
	i, err := strconv.Atoi(token)
	members, isObject := doc.(map[string]any)
	entries, isList := doc.([]any)
	switch {
	case isObject:
		members[token] = edit(members[token], rest, op, value) // A removal leaves null, which is absent.
		return members
	case op == "remove" && (!isList || err != nil || i < 0 || i >= len(entries)):
		return doc
	case token != "-" && (err != nil || i < 0):
		return map[string]any{token: edit(nil, rest, op, value)}
	case token == "-" || i >= len(entries):
		return append(entries, edit(nil, rest, op, value))
	case len(rest) > 0 || op == "replace":
		entries[i] = edit(entries[i], rest, op, value)
		return entries
	case op == "remove":
		return slices.Delete(entries, i, i+1)
	}
	return slices.Insert(entries, i, value)
}

func isLocked(ops []operation) bool {
	tested := map[string]bool{}
	for _, op := range ops {
		if op.Path == "/metadata/resourceVersion" && op.Op != "remove" {
			return true
		}
		if op.Op == "test" {
			tested[op.Path] = true
			parent := parentPointer(op.Path)
			tested[parent] = tested[parent] || isEntry(parent) // Testing an entry's key vouches for the entry.
		}
	}
	guarded := false
	for _, op := range ops {
		at := op.Path
		for depth := 0; at != "" && !tested[at] && depth < fieldpath.MaxDepth; depth++ {
			at = parentPointer(at)
		}
		switch {
		case op.Op == "test":
		case tested[at]:
			guarded = true
		case !strings.HasSuffix(op.Path, "/-"): // Appending overwrites nothing.
			return false
		}
	}
	return guarded
}

func parentPointer(pointer string) string {
	return pointer[:max(0, strings.LastIndexByte(pointer, '/'))]
}

func isEntry(pointer string) bool {
	_, err := strconv.Atoi(pointer[strings.LastIndexByte(pointer, '/')+1:])
	return err == nil
}
