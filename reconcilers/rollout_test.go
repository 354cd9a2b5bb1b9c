package reconcilers_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func volume(size string) func(*api.InstanceSetSpec) {
	return func(spec *api.InstanceSetSpec) {
		spec.VolumeClaims = []api.VolumeClaim{{Name: "data", Storage: resource.MustParse(size), StorageClassName: new(expandable)}}
	}
}

// leaderLast is a call to each member, in the order that a rollout must take.
func leaderLast(set *api.InstanceSet, action string) []kubelet.Call {
	var followers, leader []kubelet.Call
	for _, member := range slices.Backward(set.Status.Instances) {
		if call := (kubelet.Call{Action: action, Pod: member.Name}); member.Role == kubelet.Leader {
			leader = append(leader, call)
		} else {
			followers = append(followers, call)
		}
	}
	return append(followers, leader...)
}

func TestLifeOfASet(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{Roles: true, ActionTime: 30 * time.Millisecond})
		set := w.readySet("db", 3, way, volume("1Gi"))
		first := w.uids(set)

		stop := w.Kubelet.Probe(25 * time.Millisecond)
		w.reconfigure(set, "hz", "50")
		stop()
		equal(t, "Pods after a dynamic change", w.uids(set), first)
		equal(t, "calls under a rival", w.Kubelet.Calls(), leaderLast(set, agent.Reconfigure))

		want := leaderLast(set, agent.Switchover)
		w.reconfigure(set, "databases", "32")
		equal(t, "calls for a static change", w.Kubelet.Calls()[3:], want)
		for name, uid := range w.uids(set) {
			if uid == first[name] {
				t.Errorf("%s was not recreated for a static change", name)
			}
		}

		w.must(w.Client.Delete(t.Context(), set))
		w.must(w.AwaitGone(t.Context(), set))
		for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.ConfigMapList{}, &corev1.PersistentVolumeClaimList{}, &api.InstanceList{}} {
			w.must(w.Client.List(t.Context(), list, client.InNamespace(w.Namespace)))
			if meta.LenList(list) > 0 {
				t.Errorf("deletion left %v", list)
			}
		}
	})
}

func TestNoStatusIsEarly(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{})
		set := w.readySet("db", 2, way, volume("1Gi"), func(spec *api.InstanceSetSpec) {
			spec.Configs = append(spec.Configs, api.Config{ConfigVersion: api.ConfigVersion{Name: "users", Generation: 1}})
		})
		for _, edit := range []struct {
			name   string
			change func(*api.InstanceSetSpec)
			// first is upToDate in the write that publishes the generation.
			first []bool
		}{
			{"hash", func(spec *api.InstanceSetSpec) { spec.Configs[0].Hash = "next" }, []bool{false, false}},
			{"generation", func(spec *api.InstanceSetSpec) { spec.Configs[1].Generation = 2 }, []bool{false, false}},
			{"volume", volume("2Gi"), []bool{false, false}},
			{"revision", func(spec *api.InstanceSetSpec) { spec.Template.Containers[0].Args = []string{"--fast"} }, []bool{false, false}},
			{"budget", func(spec *api.InstanceSetSpec) { spec.MaxUnavailable = 2 }, []bool{true, true}},
			{"replicas", func(spec *api.InstanceSetSpec) { spec.Replicas = 3 }, []bool{true, true, false}},
		} {
			statuses := w.statuses(set, edit.change)
			var first []bool
			for i, member := range statuses[0].Instances {
				first = append(first, member.UpToDate)
				if i < 2 && !member.Available {
					t.Errorf("%s: the new generation changed the health of %s", edit.name, member.Name)
				}
			}
			equal(t, edit.name+": the first upToDate", first, edit.first)

			want := []api.ConfigVersion{set.Spec.Configs[0].ConfigVersion, set.Spec.Configs[1].ConfigVersion}
			for _, status := range statuses {
				for _, m := range status.Instances {
					if m.UpdateRevision == "" || m.UpToDate && (m.CurrentRevision != m.UpdateRevision || !slices.Equal(m.Configs, want)) {
						t.Errorf("%s: a status says %+v", edit.name, m)
					}
				}
			}
		}
		claim := &corev1.PersistentVolumeClaim{}
		w.must(w.Client.Get(t.Context(), client.ObjectKey{Namespace: w.Namespace, Name: "data-db-0"}, claim))
		equal(t, "capacity", claim.Status.Capacity.Storage().String(), "2Gi")
	})
}

func TestRecreatingKeepsToTheBudget(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{Roles: true})
		set := w.readySet("db", 4, way)
		for _, test := range []struct {
			plan           api.MemberPlan
			maxUnavailable int32
			most           int
		}{{api.Parallel, 2, 2}, {api.Serial, 4, 1}, {api.BestEffortParallel, 4, 2}} {
			most := 0
			for _, status := range w.statuses(set, func(spec *api.InstanceSetSpec) {
				spec.MemberPlan, spec.MaxUnavailable = test.plan, test.maxUnavailable
				spec.Template.Annotations = map[string]string{api.RestartAnnotation: string(test.plan)}
			}) {
				most = max(most, len(slices.DeleteFunc(status.Instances, func(m api.MemberStatus) bool { return m.Available })))
			}
			if most > test.most {
				t.Errorf("%s: %d members were unavailable at once, want at most %d", test.plan, most, test.most)
			}
		}
		equal(t, "switchovers", len(w.Kubelet.Calls()), 3*4)
	})
}

func TestChangesInPlace(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{})
		limit := func(spec *api.InstanceSetSpec, memory string) {
			spec.Template.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
		}
		set := w.readySet("db", 1, way, func(spec *api.InstanceSetSpec) {
			limit(spec, "512Mi")
			spec.PodUpgradePolicy, spec.MinReadySeconds = api.ReCreate, 1
			spec.Template.InitContainers = []api.Container{{Name: "agent-init", Image: demo.ToolsImage + ":1.0"}}
		})
		uids := w.uids(set)

		w.rollOut(set, func(spec *api.InstanceSetSpec) { spec.Template.Labels = map[string]string{"tier": "gold"} })
		w.rollOut(set, func(spec *api.InstanceSetSpec) {
			spec.Template.InitContainers[0].Image, spec.Template.Containers[1].Image = demo.ToolsImage+":2", demo.ToolsImage+":2"
		})
		equal(t, "calls for a label and the tools", len(w.Kubelet.Calls()), 0)
		equal(t, "staleInit", set.Status.Instances[0].StaleInit, true)

		w.rollOut(set, func(spec *api.InstanceSetSpec) {
			limit(spec, "256Mi") // below the request that the server defaulted
			spec.Configs[0].Hash = "next"
		})
		equal(t, "calls for a resize and a config", w.Kubelet.Calls(), []kubelet.Call{{Action: agent.Switchover, Pod: "db-0"}, {Action: agent.Reconfigure, Pod: "db-0"}})
		equal(t, "Pods", w.uids(set), uids)

		w.rollOut(set, func(spec *api.InstanceSetSpec) { spec.Template.Containers[0].Image = "redis:9" })
		if w.uids(set)["db-0"] == uids["db-0"] {
			t.Error("the database's image was changed in place under ReCreate")
		}
		equal(t, "staleInit after a recreate", set.Status.Instances[0].StaleInit, false)
	})
}

func TestScalingAndRepair(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{})
		set := w.readySet("db", 3, way, volume("1Gi"))
		w.must(w.Edit(t.Context(), set, func(spec *api.InstanceSetSpec) { spec.Replicas, spec.OfflineInstances = 1, []string{"db-0"} }))
		w.must(w.Await(t.Context(), set, func() bool {
			members := set.Status.Instances
			return len(members) == 2 && members[0].Name == "db-1" && members[1].DesiredState == api.Offline && members[1].CurrentState == api.Absent
		}))
		uids := w.uids(set)
		equal(t, "Pods", len(uids), 1)
		var claims corev1.PersistentVolumeClaimList
		w.must(w.Client.List(t.Context(), &claims, client.InNamespace(w.Namespace)))
		equal(t, "volumes", len(claims.Items), 3)

		pod := &corev1.Pod{ObjectMeta: w.Meta("db-1")}
		w.must(w.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Failed"}}`))))
		w.must(w.Await(t.Context(), pod, func() bool { return pod.UID != uids["db-1"] && pod.Status.Phase == corev1.PodRunning }))
	})
}
