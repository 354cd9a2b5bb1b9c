package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// ActiveNames names the members that should have a Pod, in order of ordinal.
func ActiveNames(set *api.InstanceSet) []string {
	var names []string
	for ordinal := 0; len(names) < int(set.Spec.Replicas); ordinal++ {
		if name := set.Name + "-" + strconv.Itoa(ordinal); !slices.Contains(set.Spec.OfflineInstances, name) {
			names = append(names, name)
		}
	}
	return names
}

// Claims are PersistentVolumeClaims by name.
type Claims map[string]*corev1.PersistentVolumeClaim

// PodState describes a Pod, which may be nil.
func (r Rules) PodState(pod *corev1.Pod, claims Claims, spec api.InstanceSpec, definition api.ComponentDefinitionSpec, now time.Time) api.PodState {
	if pod == nil {
		return api.PodState{CurrentState: api.Absent}
	}
	d, err := r.Decide(pod, spec, definition)
	state := api.PodState{
		CurrentState:    api.Present,
		CurrentRevision: pod.Labels[api.RevisionLabel],
		Configs:         d.applied.versions(spec.Configs),
		StaleInit:       pod.Annotations[api.StaleInitAnnotation] != "",
		Health:          api.Health{Failed: pod.Status.Phase == corev1.PodFailed, Role: pod.Labels[api.RoleLabel]},
	}
	if pod.DeletionTimestamp != nil {
		state.CurrentState = api.Terminating
		return state
	}
	state.UpToDate = err == nil && d.Write == None && !slices.ContainsFunc(spec.VolumeClaims, func(want api.VolumeClaim) bool {
		claim := claims[ClaimName(want, pod.Name)]
		return claim == nil || claim.Status.Capacity.Storage().Cmp(want.Storage) < 0
	})
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			settled := spec.MinReadySeconds == 0 || now.Sub(condition.LastTransitionTime.Time) >= time.Duration(spec.MinReadySeconds)*time.Second
			// After an update in place, Ready is about the old containers until the kubelet catches up.
			current := pod.Status.ObservedGeneration == 0 || pod.Status.ObservedGeneration >= pod.Generation
			state.Ready = true
			state.Available = settled && current && (state.Role != "" || len(definition.Roles) == 0)
		}
	}
	return state
}

// InstanceState describes a member through its Instance.
func InstanceState(instance *api.Instance, target api.InstanceSpec) api.PodState {
	state := *instance.Status.PodState.DeepCopy()
	state.UpToDate = HasSpec(instance, target) && Settled(instance)
	if instance.DeletionTimestamp != nil {
		state.CurrentState, state.UpToDate, state.Available = api.Terminating, false, false
	}
	return state
}

// HasSpec reports whether an Instance was handed the target spec.
func HasSpec(instance *api.Instance, target api.InstanceSpec) bool {
	return equality.Semantic.DeepEqual(instance.Spec, target)
}

// Settled reports whether an Instance has reached the spec that it was last handed.
func Settled(instance *api.Instance) bool {
	return instance.Status.ObservedGeneration == instance.Generation && instance.Status.UpToDate
}

// Entries makes a set's status entries from the states of the members that exist.
func Entries(set *api.InstanceSet, states map[string]api.PodState) []api.MemberStatus {
	var entries []api.MemberStatus
	listed := map[string]bool{}
	add := func(desired api.DesiredState, names []string) {
		for _, name := range names {
			if listed[name] {
				continue
			}
			listed[name] = true
			state := states[name]
			state.CurrentState = cmp.Or(state.CurrentState, api.Absent)
			state.UpToDate = state.UpToDate && desired == api.Active
			entries = append(entries, api.MemberStatus{Name: name, DesiredState: desired, PodState: state})
		}
	}
	add(api.Active, ActiveNames(set))
	add(api.Offline, set.Spec.OfflineInstances)
	add(api.Released, slices.Sorted(maps.Keys(states)))
	return entries
}

// Status runs the status step and then the revision step. current are the entries as they are now.
func (r Rules) Status(set *api.InstanceSet, current []api.MemberStatus) api.InstanceSetStatus {
	status := *set.Status.DeepCopy()
	switch {
	case status.ObservedGeneration == set.Generation:
		status.Instances = slices.Clone(current)
	case !r.Old.StaleUpToDate:
		// The status step has to skip a generation whose revisions are not published yet, so this
		// write would carry the last generation's upToDate.
		status.Instances = invalidate(status.Instances, current)
	}

	status.ObservedGeneration = set.Generation
	revision := Revision(set.Spec.InstanceSpec)
	for i, entry := range status.Instances {
		if entry.DesiredState == api.Active {
			status.Instances[i].UpdateRevision = revision
		}
	}
	return status
}

// invalidate clears upToDate where it no longer holds, and leaves health as it was published.
func invalidate(published, current []api.MemberStatus) []api.MemberStatus {
	entries := slices.Clone(current)
	for i, now := range current {
		entries[i].UpToDate = false
		if j := slices.IndexFunc(published, func(m api.MemberStatus) bool { return m.Name == now.Name }); j >= 0 {
			entries[i].PodState = published[j].PodState
			entries[i].UpToDate = published[j].UpToDate && now.UpToDate
		}
	}
	return entries
}

// Lagging names the Active members that are not up to date, and the others that are not available.
func Lagging(entries []api.MemberStatus) (outdated, unavailable []string) {
	for _, entry := range entries {
		switch {
		case entry.DesiredState != api.Active:
		case !entry.UpToDate:
			outdated = append(outdated, entry.Name)
		case !entry.Available:
			unavailable = append(unavailable, entry.Name)
		}
	}
	return outdated, unavailable
}
