package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// toolContainers are the names of the containers that run the operator's own tools.
var toolContainers = []string{"agent", "agent-worker", "agent-init", "config-manager", "config-manager-installer"}

type imageChange struct {
	live *corev1.Container
	to   string
	init bool
}

// imageChanges ignores registries, which mirrors and admission rewrite.
func imageChanges(pod *corev1.Pod, spec api.InstanceSpec) []imageChange {
	var changes []imageChange
	collect := func(containers []corev1.Container, template []api.Container, init bool) {
		for live, want := range pairs(containers, template) {
			if withoutRegistry(live.Image) != withoutRegistry(want.Image) {
				changes = append(changes, imageChange{live, want.Image, init})
			}
		}
	}
	collect(pod.Spec.InitContainers, spec.Template.InitContainers, true)
	collect(pod.Spec.Containers, spec.Template.Containers, false)
	return changes
}

// onlyTools reports whether every change is to the tools, and one of them to a container that
// runs: a finished init container never runs again, so only a new Pod would change anything.
func onlyTools(changes []imageChange, toolsImage string) bool {
	running := false
	for _, change := range changes {
		if toolsImage == "" || !slices.Contains(toolContainers, change.live.Name) ||
			repository(change.live.Image) != repository(toolsImage) || repository(change.to) != repository(toolsImage) {
			return false
		}
		running = running || !change.init
	}
	return running
}

func withoutRegistry(image string) string {
	if host, path, ok := strings.Cut(image, "/"); ok && (host == "localhost" || strings.ContainsAny(host, ".:")) {
		image = path
	}
	return strings.TrimPrefix(image, "library/")
}

func repository(image string) string {
	name, _, _ := strings.Cut(withoutRegistry(image), "@")
	name, _, _ = strings.Cut(name, ":")
	return name
}
