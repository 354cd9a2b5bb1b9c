package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/model"
)

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {note: MARKER}}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1", args: [MARKER], env: [{name: PASSWORD, value: MARKER}]}]
`

func TestDeploymentRollout(t *testing.T) {
	const namespace = "rollout"
	file, home := filepath.Join(t.TempDir(), "rollout.jsonl"), t.TempDir()
	kubeconfig, stopRecording := firstLine(t, rtrace(t, "record", "-o", file))
	if info, err := os.Stat(kubeconfig); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the kubeconfig: %v, %v", info, err)
	}
	kubectl := func(stdin string, args ...string) string {
		cmd := localcluster.Command(t.Context(), programs.Find(t, "kubectl"), append([]string{"--kubeconfig", kubeconfig, "-n", namespace}, args...)...)
		cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Environ(), "HOME="+home)
		return programs.Output(t, cmd)
	}
	stopControllers := programs.Start(t, localcluster.Command(context.Background(), programs.Find(t, "kube-controller-manager"),
		"--kubeconfig", kubeconfig, "--controllers", "deployment,replicaset", "--secure-port", "0", "--leader-elect=false"))

	kubectl("", "create", "namespace", namespace)
	kubectl(deployment, "apply", "-f", "-")
	awaitRollout(t, namespace, 1)
	kubectl("", "set", "image", "deployment/web", "web=web:2")
	awaitRollout(t, namespace, 2)
	kubectl("", "rollout", "status", "deployment/web")
	if table := kubectl("", "get", "deployments"); !strings.Contains(table, "3/3") {
		t.Errorf("kubectl shows\n%s", table)
	}
	stopControllers()
	stopRecording()
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the kubeconfig is left: %v", err)
	}

	expectTwoRollouts(t, file)
	if rules, text := findings(t, file); len(rules) > 0 || !strings.Contains(text, "missed-wakeup") {
		t.Errorf("want no finding, and the rules that were not checked:\n%s", text)
	}
	story := programs.Output(t, rtrace(t, "explain", file, "--all", "--object", "Deployment/"+namespace+"/web"))
	for _, want := range []string{"web:2", "ReplicaSet", "Pod"} {
		if !strings.Contains(story, want) {
			t.Errorf("the story lacks %q:\n%s", want, story)
		}
	}
	programs.Output(t, rtrace(t, "report", file, "-o", filepath.Join(home, "report.html")))

	var pushed atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("converge Deployment")) {
			pushed.Store(true)
		}
	}))
	defer receiver.Close()
	if programs.Output(t, rtrace(t, "push", file, "--to", receiver.URL)); !pushed.Load() {
		t.Error("push did not send the rollout")
	}
}

// awaitRollout stands in for a kubelet, past the proxy, until a generation has rolled out.
func awaitRollout(t *testing.T, namespace string, generation int64) {
	t.Helper()
	direct := kubernetes.NewForConfigOrDie(cluster.Config)
	programs.Eventually(t, func() error {
		pods, err := direct.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodPending)})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			ready := []byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
			if _, err := direct.CoreV1().Pods(namespace).Patch(t.Context(), pod.Name, types.MergePatchType, ready, metav1.PatchOptions{FieldManager: "kubelet"}, "status"); err != nil {
				return err
			}
		}
		web, err := direct.AppsV1().Deployments(namespace).Get(t.Context(), "web", metav1.GetOptions{})
		if s := web.Status; err == nil && (s.ObservedGeneration != generation || s.Replicas != 3 || s.UpdatedReplicas != 3 || s.AvailableReplicas != 3) {
			return fmt.Errorf("the status is %+v", s)
		}
		return err
	})
}

func expectTwoRollouts(t *testing.T, file string) {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	if bytes.Contains(text, []byte("MARKER")) {
		t.Error("a value was recorded")
	}
	recording, err := collector.Read(bytes.NewReader(text))
	check(t, err)
	var created, deleted [3]int
	for _, call := range recording.Calls {
		if !call.IsWrite() || call.Object.Kind == "Namespace" {
			continue
		}
		root := call.Rollout
		if call.Blind || root == nil || root.Object.Kind != "Deployment" || root.Ending != model.Converged {
			t.Fatalf("%s of %s: blind is %v, in %+v", call.SpanName(), call.Object, call.Blind, root)
		}
		generation := root.Calls[0].State.Generation
		switch call.SpanName() {
		case "create Pod":
			created[generation]++
		case "delete Pod":
			deleted[generation]++
		}
	}
	if created != [3]int{0, 3, 3} || deleted != [3]int{0, 0, 3} {
		t.Errorf("by generation, Pods were created %v and deleted %v", created, deleted)
	}
}
