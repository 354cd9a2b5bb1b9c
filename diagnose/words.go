package diagnose

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

// some lists the first few items and counts the rest.
func some(items []string) string {
	const shown = 5
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

func listPaths(changes []schema.Change) string {
	if len(changes) == 0 {
		return "unknown"
	}
	return some(pathsOf(changes))
}

// method is the client's name for a call: "Update", or "status Patch".
func method(call *collector.Call) string {
	name := map[string]string{
		schema.Get: "Get", schema.List: "List", schema.Create: "Create", schema.Update: "Update", schema.Patch: "Patch",
		schema.Apply: "Apply", schema.Delete: "Delete", schema.DeleteCollection: "DeleteAllOf",
	}[call.Verb]
	return strings.TrimSpace(call.Subresource + " " + name)
}

func writer(manager string) string {
	if manager == "" {
		return "an unknown writer"
	}
	return strconv.Quote(manager)
}

func rivalName(rival schema.Rival) string {
	switch {
	case rival.Relation == schema.Self:
		return "our own earlier write"
	case rival.Relation == schema.Sibling && rival.Write != nil:
		return "sibling controller " + strconv.Quote(rival.Write.Controller)
	case rival.Subresource != "":
		return writer(rival.Manager) + " (" + rival.Subresource + ")"
	}
	return writer(rival.Manager)
}

// failure gives "403 Forbidden", with its cause or the fields that the server blamed.
func failure(call *collector.Call) string {
	f := notes(call).Failure
	switch {
	case f.Code == 0:
		return f.String()
	case f.Class != "":
		return fmt.Sprintf("%d %s (%s)", f.Code, f.Reason, f)
	}
	return fmt.Sprintf("%d %s", f.Code, f)
}

// describe gives a change with its values, where the recording holds them.
func describe(change schema.Change) string {
	plain := func(value string) bool { return value != "" && value[0] != '#' }
	switch {
	case change.Op == schema.Truncated:
		return "…"
	case change.Op == schema.Reorder:
		return change.Path + " reordered"
	case change.Op == schema.Remove:
		return change.Path + " removed"
	case plain(change.Old) && plain(change.New):
		return change.Path + " " + change.Old + " → " + change.New
	case plain(change.New) && !strings.HasSuffix(change.Path, "["+change.New+"]"):
		return change.Path + " = " + change.New
	case change.Op == schema.Add:
		return change.Path + " added"
	}
	return change.Path
}

func listChanges(changes []schema.Change) string { return some(texts(changes, describe)) }

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return strconv.Itoa(n) + " times"
}
