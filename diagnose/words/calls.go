package words

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/model"
)

var methods = map[string]string{
	model.Get: "Get", model.List: "List", model.Create: "Create", model.Update: "Update", model.Patch: "Patch",
	model.Apply: "Apply", model.Delete: "Delete", model.DeleteCollection: "DeleteAllOf",
}

// Method is the client's name for a call: "Update", or "status Patch".
func Method(call *model.Call) string {
	return strings.TrimSpace(call.Subresource + " " + methods[call.Verb])
}

// Writer quotes a field manager.
func Writer(manager string) string {
	if manager == "" {
		return "an unknown writer"
	}
	return strconv.Quote(manager)
}

// Rival names the winner of a conflict.
func Rival(rival model.Rival) string {
	switch {
	case rival.Relation == model.Self:
		return "our own earlier write"
	case rival.Relation == model.Sibling && rival.Write != nil:
		return "sibling controller " + strconv.Quote(rival.Write.Controller)
	case rival.Subresource != "":
		return Writer(rival.Manager) + " (" + rival.Subresource + ")"
	}
	return Writer(rival.Manager)
}

// Failure gives "403 Forbidden", with its cause or the fields that the server blamed.
func Failure(call *model.Call) string { return Refusal(call.Notes.Failure) }

// Refusal is Failure for one that is not a call's.
func Refusal(f model.Failure) string {
	switch {
	case f.Code == 0:
		return f.String()
	case f.Class != "":
		return fmt.Sprintf("%d %s (%s)", f.Code, f.Reason, f)
	}
	return fmt.Sprintf("%d %s", f.Code, f)
}

// AtVersion gives " @412", or nothing for an unknown version.
func AtVersion(version string) string {
	if version == "" {
		return ""
	}
	return " @" + version
}

// Paths lists the fields of some changes.
func Paths(changes model.Changes) string {
	if len(changes) == 0 {
		return "unknown"
	}
	return Some(series.Distinct(series.Map(changes, func(c model.Change) string { return cmp.Or(c.Path, "…") })))
}

// Change gives a change with its values, where the recording holds them.
func Change(change model.Change) string {
	plain := func(value string) bool { return value != "" && value[0] != '#' }
	switch {
	case change.Op == model.Truncated:
		return "…"
	case change.Op == model.Reorder:
		return change.Path + " reordered"
	case change.Op == model.Remove:
		return change.Path + " removed"
	case plain(change.Old) && plain(change.New):
		return change.Path + " " + change.Old + " → " + change.New
	case plain(change.New) && !strings.HasSuffix(change.Path, "["+change.New+"]"):
		return change.Path + " = " + change.New
	case change.Op == model.Add:
		return change.Path + " added"
	}
	return change.Path
}

// Changes lists the first few.
func Changes(changes model.Changes) string { return Some(series.Map(changes, Change)) }

// ChangesBy also says who made them.
func ChangesBy(changes model.Changes) string {
	owned := series.Where(changes, func(c model.Change) bool { return c.Manager != "" && c.Op != model.Remove })
	if len(owned) == 0 {
		return Changes(changes)
	}
	return Changes(changes) + ", by " + Some(series.Distinct(series.Map(owned, func(c model.Change) string { return Writer(c.Manager) })))
}
