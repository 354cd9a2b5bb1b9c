package diagnose

import (
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// under reports whether path is root or lies below it.
func under(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// touches reports whether any change is at, above or below path.
func touches(changes []schema.Change, path string) bool {
	return slices.ContainsFunc(changes, func(c schema.Change) bool { return under(c.Path, path) || under(path, c.Path) })
}

// sets reports whether any change gives the same path the same value as c.
func sets(changes []schema.Change, c schema.Change) bool {
	return slices.ContainsFunc(changes, func(other schema.Change) bool { return other.Path == c.Path && other.New == c.New })
}

func overlap(a, b []schema.Change) bool {
	return slices.ContainsFunc(a, func(c schema.Change) bool { return touches(b, c.Path) })
}

func allUnder(changes []schema.Change, roots ...string) bool {
	return len(changes) > 0 && !slices.ContainsFunc(changes, func(c schema.Change) bool {
		return !slices.ContainsFunc(roots, func(root string) bool { return under(c.Path, root) })
	})
}

func pathsOf(changes []schema.Change) []string {
	return distinct(texts(changes, func(c schema.Change) string {
		if c.Op == schema.Truncated {
			return "…"
		}
		return c.Path
	}))
}

// touchesSharedList reports whether the changes include a list that several writers add to, and
// that a merge patch would replace whole.
func touchesSharedList(changes []schema.Change) bool {
	return slices.ContainsFunc(sharedLists, func(list string) bool { return touches(changes, list) })
}

var sharedLists = []string{"metadata.finalizers", "metadata.ownerReferences", "status.conditions"}
