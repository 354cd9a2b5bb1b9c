package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func TestPodState(t *testing.T) {
	now := time.Now()
	tests := map[string]struct {
		change change
		want   string
	}{
		"converged":         {func(*situation) {}, "Present upToDate ready available"},
		"no Pod":            {func(s *situation) { s.pod = nil }, "Absent"},
		"terminating":       {func(s *situation) { s.pod.DeletionTimestamp = &metav1.Time{} }, "Terminating"},
		"hash behind":       {dynamic, "Present ready available"},
		"generation behind": {generation(6), "Present ready available"},
		"generation ahead":  {generation(4), "Present upToDate ready available"},
		"label behind":      {label, "Present ready available"},
		"malformed hash":    {func(s *situation) { s.pod.Annotations[api.ConfigHashAnnotation] = "?" }, "Present ready available"},
		"volume too small":  {func(s *situation) { s.spec.VolumeClaims[0].Storage = resource.MustParse("3Gi") }, "Present ready available"},
		"volume larger":     {func(s *situation) { s.spec.VolumeClaims[0].Storage = resource.MustParse("1Gi") }, "Present upToDate ready available"},
		"failed":            {func(s *situation) { s.pod.Status = corev1.PodStatus{Phase: corev1.PodFailed} }, "Present upToDate failed"},
		"just ready":        {func(s *situation) { s.spec.MinReadySeconds = 11 }, "Present upToDate ready"},
		"ready long enough": {func(s *situation) { s.spec.MinReadySeconds = 10 }, "Present upToDate ready available"},
		"no role yet":       {func(s *situation) { s.definition.Roles = []api.Role{{Name: "leader"}} }, "Present upToDate ready"},
		"kubelet behind":    {func(s *situation) { s.pod.Generation, s.pod.Status.ObservedGeneration = 2, 1 }, "Present upToDate ready"},
	}
	claims := Claims{"data-db-0": {Status: corev1.PersistentVolumeClaimStatus{Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Gi")}}}}
	for name, test := range tests {
		s := situation{spec: baseSpec()}
		s.spec.VolumeClaims = []api.VolumeClaim{{Name: "data", Storage: resource.MustParse("2Gi")}}
		s.pod = livePod(s.spec)
		s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-10 * time.Second))}}
		test.change(&s)
		if got := describeState(rules.PodState(s.pod, claims, s.spec, s.definition, now)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func describeState(s api.PodState) string {
	text := string(s.CurrentState)
	for i, holds := range []bool{s.UpToDate, s.Ready, s.Available, s.Failed} {
		if holds {
			text += []string{" upToDate", " ready", " available", " failed"}[i]
		}
	}
	return text
}

var converged = api.PodState{CurrentState: api.Present, UpToDate: true, Health: api.Health{Ready: true, Available: true}}

func TestInstanceState(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*api.Instance)
		want   bool
	}{
		"converged":               {func(*api.Instance) {}, true},
		"another spec":            {func(i *api.Instance) { i.Spec.Configs = nil }, false},
		"generation not observed": {func(i *api.Instance) { i.Generation++ }, false},
		"not up to date":          {func(i *api.Instance) { i.Status.UpToDate = false }, false},
		"deleted":                 {func(i *api.Instance) { i.DeletionTimestamp = &metav1.Time{} }, false},
	} {
		instance := &api.Instance{Spec: baseSpec(), Status: api.InstanceStatus{PodState: converged}}
		test.change(instance)
		if got := InstanceState(instance, baseSpec()).UpToDate; got != test.want {
			t.Errorf("%s: upToDate = %t", name, got)
		}
	}
}

func TestStatusAtANewGeneration(t *testing.T) {
	set := &api.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: "db", Generation: 1}, Spec: api.InstanceSetSpec{Replicas: 4, InstanceSpec: baseSpec()}}
	set.Status.ObservedGeneration = 1
	set.Status = rules.Status(set, Entries(set, map[string]api.PodState{"db-0": converged, "db-1": converged, "db-2": converged, "db-3": converged}))

	// The edit affects db-1 and takes db-3 offline. db-2 has lost its Pod, and db-9 is left over.
	set.Generation, set.Spec.OfflineInstances = 2, []string{"db-3"}
	set.Spec.Template.Containers[0].Args = []string{"--fast"}
	current := Entries(set, map[string]api.PodState{"db-0": converged, "db-1": {CurrentState: api.Present}, "db-3": converged, "db-9": converged})

	for name, test := range map[string]struct {
		old  Old
		want []string
	}{
		"fixed": {Old{}, []string{
			"db-0 Active Present upToDate ready available",
			"db-1 Active Present ready available",
			"db-2 Active Present ready available",
			"db-4 Active Absent",
			"db-3 Offline Present ready available",
			"db-9 Released Present ready available",
		}},
		"old": {Old{StaleUpToDate: true}, []string{
			"db-0 Active Present upToDate ready available",
			"db-1 Active Present upToDate ready available",
			"db-2 Active Present upToDate ready available",
			"db-3 Active Present upToDate ready available",
		}},
	} {
		status := Rules{Old: test.old}.Status(set, current)
		var got []string
		for _, entry := range status.Instances {
			got = append(got, fmt.Sprint(entry.Name, " ", entry.DesiredState, " ", describeState(entry.PodState)))
			if entry.DesiredState == api.Active && entry.UpdateRevision != Revision(set.Spec.InstanceSpec) {
				t.Errorf("%s: %s does not publish the desired revision", name, entry.Name)
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" || status.ObservedGeneration != 2 {
			t.Errorf("%s: observedGeneration %d, entries (-want +got):\n%s", name, status.ObservedGeneration, diff)
		}
	}
}

func TestNextConfigKeepsARestartThatIsOwed(t *testing.T) {
	static := api.Config{ConfigVersion: api.ConfigVersion{Name: "server", Hash: "b"}, Restart: true}
	for applied, want := range map[string]bool{"a": true, "b": false} {
		set := &api.InstanceSet{Status: api.InstanceSetStatus{Instances: []api.MemberStatus{
			{DesiredState: api.Active, PodState: api.PodState{Configs: []api.ConfigVersion{{Name: "server", Hash: applied}}}},
		}}}
		if next := NextConfig(set, static, map[string]string{"hz": "1"}, false); next.Restart != want || next.Hash == static.Hash {
			t.Errorf("with %q applied: got %+v", applied, next)
		}
	}
}
