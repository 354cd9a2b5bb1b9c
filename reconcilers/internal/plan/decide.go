package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// Old holds the switches that bring a fault back. The zero value is the correct operator.
type Old struct {
	// HashOnResize writes the config hash through /resize, and compares requests that the server defaulted.
	HashOnResize bool
	// RecreateForTools treats the operator's tools like any other image.
	RecreateForTools bool
	// StaleUpToDate publishes a new observedGeneration beside the previous generation's entries.
	StaleUpToDate bool
}

// Rules are the operator's settings that bear on decisions.
type Rules struct {
	// ToolsImage is any image in the repository of the operator's tools. It may be empty.
	ToolsImage string
	// ResizeInPlace is true where the cluster serves /resize.
	ResizeInPlace bool
	Old           Old
}

// Write is how a Pod is brought up to date.
type Write string

// The kinds of write.
const (
	None     Write = "None"
	InPlace  Write = "InPlace"
	Recreate Write = "Recreate"
	// Refuse is a Recreate that StrictInPlace forbids.
	Refuse Write = "Refuse"
)

// Difference is one way in which a Pod is behind. It holds no annotation's value.
type Difference struct{ Item, Current, Desired string }

// Decision is what to do about one Pod.
type Decision struct {
	Write Write
	// Policy is the setting that decided, such as "podUpdatePolicy=PreferInPlace".
	Policy      string
	Differences []Difference
	// Switchover is true where the Pod should give up its role first.
	Switchover bool
	// Configs each need a reconfigure call, and Resize a write to /resize. Both are for InPlace only.
	Configs []api.Config
	Resize  bool

	applied Applied
}

// Reason lists the items that differ.
func (d Decision) Reason() string {
	items := make([]string, len(d.Differences))
	for i, difference := range d.Differences {
		items[i] = difference.Item
	}
	return strings.Join(items, ", ")
}

// Decide compares a Pod with its spec. It fails on a malformed hash annotation.
func (r Rules) Decide(pod *corev1.Pod, spec api.InstanceSpec, definition api.ComponentDefinitionSpec) (Decision, error) {
	applied, err := appliedTo(pod)
	if err != nil {
		return Decision{}, err
	}
	configs := applied.pending(spec.Configs)
	resizes := r.resourceDifferences(pod.Spec.Containers, spec.Template.Containers)
	fixed := r.resourceDifferences(pod.Spec.InitContainers, spec.Template.InitContainers) // these cannot be resized
	if current, desired := pod.Labels[api.RevisionLabel], Revision(spec); current != desired {
		fixed = append(fixed, Difference{"revision", current, desired})
	}
	d := Decision{Write: None, applied: applied, Differences: slices.Concat(fixed, resizes, metadataDifferences(pod, spec))}
	for _, config := range configs {
		d.Differences = append(d.Differences, Difference{"config " + config.Name, applied[config.Name], versionText(config)})
	}

	var governing []namedPolicy
	if len(d.Differences) > 0 {
		governing = append(governing, namedPolicy{"podUpdatePolicy", effective(definition.PodUpdatePolicy, spec.PodUpdatePolicy)})
	}
	images := imageChanges(pod, spec)
	toolsOnly := len(d.Differences) == 0 && onlyTools(images, r.ToolsImage) && !r.Old.RecreateForTools
	for _, change := range images {
		d.Differences = append(d.Differences, Difference{"image " + change.live.Name, change.live.Image, change.to})
	}
	if len(images) > 0 {
		governing = append(governing, namedPolicy{"podUpgradePolicy", effective(definition.PodUpgradePolicy, spec.PodUpgradePolicy)})
	}

	switch {
	case len(d.Differences) == 0:
		return d, nil
	case toolsOnly:
		d.Write, d.Policy = InPlace, "tools only"
		return d, nil
	}
	needsNewPod := len(fixed) > 0 || len(resizes) > 0 && !r.ResizeInPlace ||
		slices.ContainsFunc(configs, func(c api.Config) bool { return c.Restart })
	d.Write, d.Policy = choose(needsNewPod, governing)
	d.Switchover = d.Write == Recreate || d.Write == InPlace && len(resizes)+len(images) > 0
	if d.Write == InPlace {
		d.Configs, d.Resize = configs, len(resizes) > 0
	}
	return d, nil
}

type namedPolicy struct {
	field string
	value api.Policy
}

func (p namedPolicy) String() string { return p.field + "=" + string(p.value) }

func effective(definition, user api.Policy) api.Policy {
	if definition == api.ReCreate {
		return definition
	}
	return cmp.Or(user, definition, api.PreferInPlace)
}

func choose(needsNewPod bool, governing []namedPolicy) (Write, string) {
	find := func(value api.Policy) int {
		return slices.IndexFunc(governing, func(p namedPolicy) bool { return p.value == value })
	}
	strict, recreate := find(api.StrictInPlace), find(api.ReCreate)
	switch {
	case !needsNewPod && recreate < 0:
		return InPlace, governing[0].String()
	case strict >= 0:
		return Refuse, governing[strict].String()
	}
	return Recreate, governing[max(recreate, 0)].String()
}

func (r Rules) resourceDifferences(containers []corev1.Container, template []api.Container) []Difference {
	var differences []Difference
	for live, want := range pairs(containers, template) {
		for _, name := range resizable {
			compare := func(kind string, current, desired resource.Quantity) {
				if !current.Equal(desired) {
					differences = append(differences, Difference{fmt.Sprintf("%s %s %s", name, kind, live.Name), current.String(), desired.String()})
				}
			}
			compare("limit", live.Resources.Limits[name], want.Resources.Limits[name])
			// The server defaults a missing request to the limit, so only stated ones can be compared.
			if request, stated := want.Resources.Requests[name]; stated || r.Old.HashOnResize {
				compare("request", live.Resources.Requests[name], request)
			}
		}
	}
	return differences
}

// metadataDifferences ignores keys that only the live Pod has: they belong to others.
func metadataDifferences(pod *corev1.Pod, spec api.InstanceSpec) []Difference {
	var differences []Difference
	compare := func(kind string, live, want map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if value, present := live[key]; !present || value != want[key] {
				differences = append(differences, Difference{Item: kind + " " + key})
			}
		}
	}
	compare("label", pod.Labels, desiredLabels(spec))
	compare("annotation", pod.Annotations, desiredAnnotations(spec))
	return differences
}
