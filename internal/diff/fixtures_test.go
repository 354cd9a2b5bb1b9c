package diff

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconciletrace/reconciletrace/model"
)

const podYAML = `
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  uid: u0
  resourceVersion: "7"
  creationTimestamp: "2026-01-02T03:04:05Z"
  labels: {app: db}
  annotations: {config-hash: a}
  finalizers: [example.com/one, example.com/two]
  ownerReferences: [{apiVersion: v1, kind: Set, name: db, uid: u1}]
spec:
  containers:
  - name: db
    image: redis:7
    args: [--port, "6379", --save]
    env: [{name: A, value: "1"}, {name: B, value: "2"}]
    resources: {limits: {cpu: "1", memory: 1Gi}}
    volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /b}]
  - {name: agent, image: "agent:1", resources: {}}
  tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
  volumes: [{name: data, emptyDir: {}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True", reason: Up, message: fine}]
`

func newPod(t testing.TB) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(podYAML), &pod); err != nil {
		t.Fatal(err)
	}
	return &pod
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

// overTheWire is obj as a client without its Go type receives it.
func overTheWire(t testing.TB, obj runtime.Object) *unstructured.Unstructured {
	t.Helper()
	data, err := json.Marshal(obj)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(data))
}

func newDiffer(t testing.TB, allow ...string) *Differ {
	t.Helper()
	d, err := New(allow)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

var fingerprints = regexp.MustCompile(`^#[0-9a-f]{12}$`)

// expect compares changes, each written "op path old new" with # for any fingerprint.
func expect(t *testing.T, changes model.Changes, want ...string) {
	t.Helper()
	var got []string
	for _, c := range changes {
		line := fmt.Sprintln(c.Op, c.Path, fingerprints.ReplaceAllString(c.Old, "#"), fingerprints.ReplaceAllString(c.New, "#"), c.Manager)
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("changes (-want +got):\n%s", d)
	}
}
