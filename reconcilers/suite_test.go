package reconcilers_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconciletrace/reconciletrace/internal/demo"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

const expandable = "expandable"

var (
	// The operator has only its generated role, so every test also proves that role enough.
	admin, operator *rest.Config
	namespaces      atomic.Int64
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	ctx := context.Background()
	cluster, err := localcluster.Start(ctx, localcluster.Options{CRDs: manifests.CRDs()})
	utilruntime.Must(err)
	admin = cluster.Config
	operator, err = cluster.User("operator")
	utilruntime.Must(err)

	role := &rbacv1.ClusterRole{}
	text, err := os.ReadFile("manifests/role.yaml")
	utilruntime.Must(err)
	utilruntime.Must(yaml.Unmarshal(text, role))
	c, err := client.New(admin, client.Options{})
	utilruntime.Must(err)
	for _, obj := range []client.Object{
		role,
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.Name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: "operator"}},
		},
		&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: expandable}, Provisioner: "example.com/none", AllowVolumeExpansion: new(true)},
	} {
		utilruntime.Must(c.Create(ctx, obj))
	}

	status := m.Run()
	utilruntime.Must(cluster.Stop())
	os.Exit(status)
}

// world is a namespace with a kubelet and an operator.
type world struct {
	*demo.Stage
	t *testing.T
}

func newWorld(t *testing.T, node kubelet.Options, flags ...string) world {
	t.Helper()
	t.Parallel()
	node.Namespace, node.Dir = fmt.Sprint("test-", namespaces.Add(1)), t.TempDir()
	stage, err := demo.NewStage(t.Context(), admin, node)
	w := world{stage, t}
	w.must(err)
	t.Cleanup(stage.Kubelet.Stop)
	stop, err := demo.InProcess(operator, "--namespace="+node.Namespace, "--tools-image="+demo.ToolsImage)(flags)
	w.must(err)
	t.Cleanup(func() { w.must(stop()) })
	return w
}

// bothWays runs a test with the set managing its Pods, and with the Instance API.
func bothWays(t *testing.T, test func(t *testing.T, way func(*api.InstanceSetSpec))) {
	t.Parallel()
	for name, on := range map[string]bool{"pods": false, "instances": true} {
		t.Run(name, func(t *testing.T) { test(t, func(spec *api.InstanceSetSpec) { spec.InstanceAPI = on }) })
	}
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w world) readySet(name string, replicas int32, shapes ...func(*api.InstanceSetSpec)) *api.InstanceSet {
	w.t.Helper()
	set := w.NewSet(name, replicas)
	for _, shape := range shapes {
		shape(&set.Spec)
	}
	w.must(w.Client.Create(w.t.Context(), set))
	w.must(w.AwaitReady(w.t.Context(), set))
	return set
}

func (w world) rollOut(set *api.InstanceSet, change func(*api.InstanceSetSpec)) {
	w.t.Helper()
	w.must(w.Edit(w.t.Context(), set, change))
	w.must(w.AwaitReady(w.t.Context(), set))
}

func (w world) request(set *api.InstanceSet, name, value string) *api.OpsRequest {
	w.t.Helper()
	request, err := w.Reconfigure(w.t.Context(), set.Name, map[string]string{name: value})
	w.must(err)
	return request
}

func (w world) reconfigure(set *api.InstanceSet, name, value string) {
	w.t.Helper()
	w.must(w.AwaitSucceed(w.t.Context(), w.request(set, name, value)))
	w.must(w.AwaitReady(w.t.Context(), set))
	for pod := range w.uids(set) {
		got, err := w.Kubelet.Parameter(w.t.Context(), pod, name)
		w.must(err)
		equal(w.t, name+" of "+pod, got, value)
	}
}

func (w world) uids(set *api.InstanceSet) map[string]types.UID {
	w.t.Helper()
	pods, err := w.Pods(w.t.Context(), set.Name)
	w.must(err)
	uids := map[string]types.UID{}
	for _, pod := range pods {
		uids[pod.Name] = pod.UID
	}
	return uids
}

func (w world) awaitReason(obj client.Object, conditions *[]metav1.Condition, reason, mentions string) {
	w.t.Helper()
	err := w.Await(w.t.Context(), obj, func() bool {
		return slices.ContainsFunc(*conditions, func(c metav1.Condition) bool {
			return c.Status == metav1.ConditionFalse && c.Reason == reason && strings.Contains(c.Message, mentions)
		})
	})
	if err != nil {
		w.t.Fatalf("no condition %s that mentions %q in %v: %v", reason, mentions, *conditions, err)
	}
}

// statuses makes a change and returns every status from the first that observes it to the first that is Ready.
func (w world) statuses(set *api.InstanceSet, change func(*api.InstanceSetSpec)) []api.InstanceSetStatus {
	w.t.Helper()
	w.must(w.Edit(w.t.Context(), set, change))
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute)
	defer cancel()
	watcher, err := w.Client.Watch(ctx, &api.InstanceSetList{}, &client.ListOptions{Namespace: w.Namespace, Raw: &metav1.ListOptions{ResourceVersion: set.ResourceVersion}})
	w.must(err)
	defer watcher.Stop()
	var seen []api.InstanceSetStatus
	for event := range watcher.ResultChan() {
		if event.Type != watch.Modified {
			break
		}
		if status := event.Object.(*api.InstanceSet).Status; status.ObservedGeneration == set.Generation {
			if seen = append(seen, status); meta.IsStatusConditionTrue(status.Conditions, api.Ready) {
				return seen
			}
		}
	}
	w.t.Fatalf("the set never became Ready: %+v", seen)
	return nil
}
