// Package plan holds the reference operator's decisions, as pure functions.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// resizable are the resources that /resize can change.
var resizable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// NewPod returns a member's Pod, which starts with the current configs.
func NewPod(name string, spec api.InstanceSpec) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Name = name
	pod.Labels = labels.Merge(desiredLabels(spec), labels.Set{api.RevisionLabel: Revision(spec)})
	pod.Annotations = desiredAnnotations(spec)
	pod.Annotations[api.ConfigHashAnnotation] = Applied{}.with(spec.Configs).String()
	pod.Spec.InitContainers = containers(spec.Template.InitContainers)
	pod.Spec.Containers = containers(spec.Template.Containers)
	for _, claim := range spec.VolumeClaims {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ClaimName(claim, name)}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		database := &pod.Spec.Containers[0]
		database.VolumeMounts = append(database.VolumeMounts, corev1.VolumeMount{Name: claim.Name, MountPath: "/" + claim.Name})
	}
	return pod
}

// ClaimName names a member's PersistentVolumeClaim.
func ClaimName(claim api.VolumeClaim, member string) string { return claim.Name + "-" + member }

func containers(template []api.Container) []corev1.Container {
	var result []corev1.Container
	for _, c := range template {
		c = *c.DeepCopy()
		result = append(result, corev1.Container{Name: c.Name, Image: c.Image, Args: c.Args, Ports: c.Ports, Resources: c.Resources})
	}
	return result
}

// A template cannot set the keys that the operator and the role probe keep.
func desiredLabels(spec api.InstanceSpec) map[string]string {
	return without(spec.Template.Labels, api.SetLabel, api.RevisionLabel, api.RoleLabel)
}

func desiredAnnotations(spec api.InstanceSpec) map[string]string {
	return without(spec.Template.Annotations, api.ConfigHashAnnotation, api.StaleInitAnnotation)
}

func without(values map[string]string, keys ...string) map[string]string {
	result := labels.Merge(values, nil)
	maps.DeleteFunc(result, func(key, _ string) bool { return slices.Contains(keys, key) })
	return result
}

// Revision hashes the parts of a Pod that cannot change in place.
func Revision(spec api.InstanceSpec) string {
	fixed := spec.Template.DeepCopy()
	fixed.Labels = nil
	maps.DeleteFunc(fixed.Annotations, func(key, _ string) bool { return key != api.RestartAnnotation })
	for _, list := range [][]api.Container{fixed.InitContainers, fixed.Containers} {
		for i, c := range list {
			list[i].Image = ""
			for _, name := range resizable {
				delete(c.Resources.Limits, name)
				delete(c.Resources.Requests, name)
			}
			if len(c.Resources.Limits)+len(c.Resources.Requests)+len(c.Resources.Claims) == 0 {
				list[i].Resources = corev1.ResourceRequirements{} // empty maps would hash differently
			}
		}
	}
	var volumes []string
	for _, claim := range spec.VolumeClaims {
		volumes = append(volumes, claim.Name)
	}
	return Hash([]any{fixed, volumes})
}

// Hash is a short digest of a value that JSON can encode.
func Hash(value any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(value)
	return hex.EncodeToString(digest.Sum(nil)[:5])
}

// Resized returns a copy of pod with the template's CPU and memory. A request that the template
// does not state is left for the server to default again.
func Resized(pod *corev1.Pod, spec api.InstanceSpec) *corev1.Pod {
	pod = pod.DeepCopy()
	for live, want := range pairs(pod.Spec.Containers, spec.Template.Containers) {
		live.Resources.Limits = withResizable(live.Resources.Limits, want.Resources.Limits)
		live.Resources.Requests = withResizable(live.Resources.Requests, want.Resources.Requests)
	}
	return pod
}

func withResizable(live, want corev1.ResourceList) corev1.ResourceList {
	result := corev1.ResourceList{}
	maps.Copy(result, live)
	for _, name := range resizable {
		delete(result, name)
		if quantity, stated := want[name]; stated {
			result[name] = quantity
		}
	}
	return result
}

// Updated returns a copy of pod with all of an InPlace decision but CPU and memory.
func Updated(pod *corev1.Pod, spec api.InstanceSpec, d Decision) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Labels = labels.Merge(pod.Labels, desiredLabels(spec))
	pod.Annotations = labels.Merge(pod.Annotations, desiredAnnotations(spec))
	if len(d.Configs) > 0 {
		pod.Annotations[api.ConfigHashAnnotation] = d.applied.with(d.Configs).String()
	}
	for _, change := range imageChanges(pod, spec) {
		change.live.Image = change.to
		if change.init {
			pod.Annotations[api.StaleInitAnnotation] = "true"
		}
	}
	return pod
}

// pairs matches containers by name, because admission may add others to a live Pod.
func pairs(live []corev1.Container, template []api.Container) iter.Seq2[*corev1.Container, api.Container] {
	return func(yield func(*corev1.Container, api.Container) bool) {
		for _, want := range template {
			i := slices.IndexFunc(live, func(c corev1.Container) bool { return c.Name == want.Name })
			if i >= 0 && !yield(&live[i], want) {
				return
			}
		}
	}
}
