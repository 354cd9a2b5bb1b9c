package record

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
)

// world is a cluster of its own, with the real scheduler and one stand-in node. Its
// kube-controller-manager runs through rtrace record.
type world struct {
	*testing.T
	client.Client
	cluster          *localcluster.Cluster
	file, kubeconfig string
	// ports holds the address behind each "pod:port".
	ports sync.Map
	// stop ends the controllers, then the recording.
	stop func()
}

func newWorld(t *testing.T) *world {
	// envtest turns the ServiceAccount plugin off.
	own, err := localcluster.Start(t.Context(), localcluster.Options{APIServerFlags: map[string]string{"disable-admission-plugins": "AlwaysDeny"}})
	check(t, err)
	t.Cleanup(func() { check(t, own.Stop()) })
	own.Config.QPS = -1
	w := &world{T: t, cluster: own, file: filepath.Join(t.TempDir(), "world.jsonl"), kubeconfig: filepath.Join(t.TempDir(), "admin")}
	check(t, localcluster.WriteKubeconfig(own.Config, w.kubeconfig))
	w.startNode(own.Config)
	programs.Start(t, localcluster.Command(context.Background(), programs.Find(t, "kube-scheduler"), "--kubeconfig", w.kubeconfig, "--secure-port", "0", "--leader-elect=false"))

	record := rtrace(t, "record", "-o", w.file)
	record.Env = append(record.Env, "KUBECONFIG="+w.kubeconfig)
	through, stopRecording := firstLine(t, record)
	stopControllers := programs.Start(t, localcluster.Command(context.Background(), programs.Find(t, "kube-controller-manager"),
		"--kubeconfig", through, "--secure-port", "0", "--leader-elect=false", "--controllers",
		"deployment,replicaset,statefulset,daemonset,job,endpoint,endpointslice,garbagecollector,serviceaccount,resourcequota,persistentvolume-binder,pvc-protection"))
	w.stop = func() {
		stopControllers()
		stopRecording()
	}
	return w
}

// kubectl goes past the proxy, as a user's would.
func (w *world) kubectl(stdin string, args ...string) programs.Result {
	cmd := localcluster.Command(w.Context(), programs.Find(w, "kubectl"), append([]string{"--kubeconfig", w.kubeconfig}, args...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Environ(), "HOME="+filepath.Dir(w.kubeconfig))
	return programs.Run(w, cmd)
}

func (w *world) must(stdin string, args ...string) {
	w.Helper()
	if result := w.kubectl(stdin, args...); result.Status != 0 {
		w.Fatalf("kubectl %s: %+v", args, result)
	}
}

func (w *world) startNode(cfg *rest.Config) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = "kubelet"
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}})
	check(w.T, err)
	w.Client, err = client.New(cfg, client.Options{})
	check(w.T, err)
	room := corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("200")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}
	w.servePortForward(&node.Status)
	check(w.T, w.Create(w.Context(), node))
	node.Spec.Taints = nil // Admission marks a new node as not ready.
	check(w.T, w.Update(w.Context(), node))
	check(w.T, ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(reconcile.AsReconciler[*corev1.Pod](w.Client, kubelet{w.Client})))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(w.Context()) }()
	w.Cleanup(func() { check(w.T, <-stopped) })
}

// kubelet writes the status that a real one would. A Pod's image says how it fares: "crash:1",
// "missing:1", or "app:" and the time that it takes to get ready.
type kubelet struct{ client.Client }

func (k kubelet) Reconcile(ctx context.Context, pod *corev1.Pod) (result ctrl.Result, _ error) {
	if pod.Spec.NodeName == "" {
		return result, nil
	}
	if pod.DeletionTimestamp != nil {
		return result, client.IgnoreNotFound(k.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	}
	before, spec := pod.DeepCopy(), pod.Spec.Containers[0]
	container := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image}
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, "10.0.0.1"
	switch name, tag, _ := strings.Cut(spec.Image, ":"); name {
	case "crash":
		container.RestartCount, container.State.Waiting = 3, &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	case "missing":
		pod.Status.Phase, container.State.Waiting = corev1.PodPending, &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}
	default:
		startUp, _ := time.ParseDuration(tag)
		result.RequeueAfter = max(0, time.Until(pod.CreationTimestamp.Add(startUp)))
		container.Ready, container.State.Running = result.RequeueAfter == 0, &corev1.ContainerStateRunning{}
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady"}
	if container.Ready {
		ready.Status, ready.Reason = corev1.ConditionTrue, ""
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, ready}
	return result, client.IgnoreNotFound(k.Status().Patch(ctx, pod, client.MergeFrom(before)))
}
