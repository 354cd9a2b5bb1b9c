package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/diagnose/series"
	"github.com/reconciletrace/reconciletrace/diagnose/words"
	"github.com/reconciletrace/reconciletrace/model"
)

var needlessRestart = rule.Rule{
	ID:    "needless-restart",
	Fault: "A workload's Pod template changed only in order, or a replacement Pod differs only in sidecar images.",
	Evidence: `A write changed spec.template, which restarts every Pod, and all that changed there is the order of a
		list. Or the controller deleted a Pod and created one of the same name that differs only in the order of a
		list, or (suspected) only in the images of containers other than the main one. The finding gives the
		differing paths.`,
	Healthy: `A real change to the template; a requested restart; a new image for the main container, or for init
		containers alone.`,
	Fix: `Sort what you build from a Go map (env, volumes, ports, args) before you write it. A container's image
		can be changed on the running Pod, which restarts that container only.`,
	Severity:    rule.Harmful,
	FromOutside: true,
	Check:       checkNeedlessRestart,
	Causes:      []string{"hot-loop", "field-fight", "lost-race", "no-op-write"},
}

func checkNeedlessRestart(facts *rule.Facts) (faults []*rule.Fault) {
	for _, calls := range series.GroupBy(series.Where(facts.Calls, func(c *model.Call) bool { return len(reshuffled(c)) > 0 }), operationOf) {
		call := series.Last(calls)
		f := rule.InCalls(rule.Proven, calls...)
		f.Summary = fmt.Sprintf("The Pods were restarted for nothing but the order of a list (%s).", words.Times(len(calls)))
		f.Detail("Reordered", words.Paths(reshuffled(call)))
		f.Fix = "build these lists in a fixed order: sort the keys of the map that they come from."
		faults = append(faults, f)
	}
	for _, calls := range series.GroupBy(series.Where(facts.Calls, onlySidecarImages), operationOf) {
		call := series.Last(calls)
		f := rule.InCalls(rule.Suspected, calls...)
		f.CiteCause(call.Notes.Recreates)
		f.Variant = "images"
		f.Summary = fmt.Sprintf("The Pod was deleted and recreated, and differs only in sidecar images; container %q restarted for nothing.", call.Notes.MainContainer)
		f.Detail("Differs in", words.Changes(restartReasons(call)))
		f.Fix = "change these images on the running Pod: the kubelet restarts only their containers."
		faults = append(faults, f)
	}
	return faults
}

// reshuffled gives the lists whose order is all that a write changed in a Pod or a Pod template.
func reshuffled(call *model.Call) model.Changes {
	isReorder := func(c model.Change) bool { return c.Op == model.Reorder }
	if !call.Landed() || !slices.ContainsFunc(call.Changed(), isReorder) && len(call.Notes.Recreated) == 0 {
		return nil
	}
	changes := restartReasons(call)
	if call.Verb != model.Create {
		changes = series.Where(call.Changed(), func(c model.Change) bool { return model.Under(c.Path, "spec.template") || c.Op == model.Truncated })
	}
	if len(series.Where(changes, isReorder)) < len(changes) {
		return nil
	}
	return changes
}

// What differs between any Pod and its replacement: what the cluster assigns, labels, which can
// change in place, and the controller's own note of the template's revision.
var incidental = regexp.MustCompile(`^(status|spec\.nodeName|metadata\.(uid|creationTimestamp|deletion|labels|finalizers|ownerReferences))|kube-api-access-|^metadata\.annotations.*(?i:revision|(template|spec|pod)-?hash)`)

func restartReasons(call *model.Call) model.Changes {
	if call.Object.Kind != "Pod" {
		return nil
	}
	return series.Where(call.Notes.Recreated, func(c model.Change) bool { return !incidental.MatchString(c.Path) })
}

func onlySidecarImages(call *model.Call) bool {
	sidecar := false
	for _, change := range restartReasons(call) {
		container, isImage := strings.CutSuffix(change.Path, "].image")
		if !isImage || container == "spec.containers[name="+call.Notes.MainContainer {
			return false
		}
		sidecar = sidecar || model.Under(change.Path, "spec.containers")
	}
	return sidecar && call.Landed()
}
