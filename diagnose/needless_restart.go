package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/schema"
)

var needlessRestart = Rule{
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
	FromOutside: true,
	check:       checkNeedlessRestart,
	causes:      []string{"hot-loop", "field-fight", "lost-race", "no-op-write"},
}

func checkNeedlessRestart(ix *index) (faults []*fault) {
	for _, calls := range groupBy(where(ix.Calls, func(c *collector.Call) bool { return len(reshuffled(c)) > 0 }), operationOf) {
		call := last(calls)
		f := faultIn(Proven, calls...)
		f.Summary = fmt.Sprintf("The Pods were restarted for nothing but the order of a list (%s).", times(len(calls)))
		f.detail("Reordered", listPaths(reshuffled(call)))
		f.Fix = "build these lists in a fixed order: sort the keys of the map that they come from."
		faults = append(faults, f)
	}
	for _, calls := range groupBy(where(ix.Calls, onlySidecarImages), operationOf) {
		call := last(calls)
		f := faultIn(Suspected, calls...)
		f.citeCause(call.Notes.Recreates)
		f.variant = "images"
		f.Summary = fmt.Sprintf("The Pod was deleted and recreated, and differs only in sidecar images; container %q restarted for nothing.", call.Notes.MainContainer)
		f.detail("Differs in", listChanges(restartReasons(call)))
		f.Fix = "change these images on the running Pod: the kubelet restarts only their containers."
		faults = append(faults, f)
	}
	return faults
}

// reshuffled gives the lists whose order is all that a write changed in a Pod or a Pod template.
func reshuffled(call *collector.Call) []schema.Change {
	isReorder := func(c schema.Change) bool { return c.Op == schema.Reorder }
	if !stored(call) || !slices.ContainsFunc(call.Changed(), isReorder) && len(notes(call).Recreated) == 0 {
		return nil
	}
	changes := restartReasons(call)
	if call.Verb != schema.Create {
		changes = where(call.Changed(), func(c schema.Change) bool { return under(c.Path, "spec.template") || c.Op == schema.Truncated })
	}
	if len(where(changes, isReorder)) < len(changes) {
		return nil
	}
	return changes
}

// What differs between any Pod and its replacement: what the cluster assigns, labels, which can
// change in place, and the controller's own note of the template's revision.
var incidental = regexp.MustCompile(`^(status|spec\.nodeName|metadata\.(uid|creationTimestamp|deletion|labels|finalizers|ownerReferences))|kube-api-access-|^metadata\.annotations.*(?i:revision|(template|spec|pod)-?hash)`)

func restartReasons(call *collector.Call) []schema.Change {
	if call.Object.Kind != "Pod" {
		return nil
	}
	return where(notes(call).Recreated, func(c schema.Change) bool { return !incidental.MatchString(c.Path) })
}

func onlySidecarImages(call *collector.Call) bool {
	sidecar := false
	for _, change := range restartReasons(call) {
		container, isImage := strings.CutSuffix(change.Path, "].image")
		if !isImage || container == "spec.containers[name="+call.Notes.MainContainer {
			return false
		}
		sidecar = sidecar || under(change.Path, "spec.containers")
	}
	return sidecar && stored(call)
}
