package record

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/diagnose"
	"github.com/reconciletrace/reconciletrace/diagnose/rule"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

const confined = `
apiVersion: v1
kind: Namespace
metadata: {name: psa, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: v1
kind: Namespace
metadata: {name: quota}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: quota, name: few}
spec: {hard: {pods: "0"}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// breakages are each made as a Deployment and as a StatefulSet.
var breakages = []struct{ name, namespace, image, podSpec, cause string }{
	{"crash", "default", "crash:1", "", "CrashLoopBackOff, container app exited with 1"},
	{"pull", "default", "missing:1", "", "ImagePullBackOff, image missing:1"},
	{"nowhere", "default", "app:0s", "nodeSelector: {disk: none}", "Unschedulable, 0/1 nodes are available"},
	{"claim", "default", "app:0s", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", "Pending, storage class absent; event ProvisioningFailed"},
	{"quota", "quota", "app:0s", "", `quota "few" exceeded for pods`},
	{"psa", "psa", "app:0s", "", `violates PodSecurity "restricted:latest"`},
	{"account", "default", "app:0s", "serviceAccountName: absent", `ServiceAccount "absent" not found`},
}

func TestEachStuckKindIsNamedWithItsCause(t *testing.T) {
	w := newWorld(t)
	w.must(confined, "apply", "-f", "-")
	w.must("", "wait", "-n", "quota", "--for=jsonpath={.status.hard.pods}=0", "resourcequota/few", "--timeout=1m")
	manifests, causes := "", map[string]string{"d-deadline": "ProgressDeadlineExceeded"}
	for _, b := range breakages {
		manifests += workload("Deployment", b.namespace, "d-"+b.name, b.image, b.podSpec) + workload("StatefulSet", b.namespace, "s-"+b.name, b.image, b.podSpec)
		causes["d-"+b.name], causes["s-"+b.name] = b.cause, b.cause
	}
	manifests += workload("Deployment", "default", "d-deadline", "app:1h", "") + "  progressDeadlineSeconds: 5\n"
	manifests += workload("Deployment", "default", "d-ok", "app:0s", "") + workload("StatefulSet", "default", "s-ok", "app:0s", "")
	w.must(manifests, "apply", "-f", "-")

	w.must("", "rollout", "status", "--timeout=1m", "statefulset/s-ok")
	w.must(workload("Deployment", "default", "d-slow", "app:15s", ""), "apply", "-f", "-")
	began := time.Now()
	w.must("", "rollout", "status", "--timeout=1m", "deployment/d-slow")
	stopwatch := time.Since(began)

	var report diagnose.Report
	programs.Eventually(t, func() error {
		check(t, json.Unmarshal([]byte(programs.Run(t, rtrace(t, "diagnose", "--format", "json", w.file)).Stdout), &report))
		return expectCauses(report, causes)
	})
	w.compareWithOthers()
	w.stop()
	_, text := findings(t, w.file)
	t.Log(text)

	recording, err := collector.Load(t.Context(), []string{w.file}, collector.Options{})
	check(t, err)
	check(t, expectCauses(diagnose.Run(recording, diagnose.Options{}), causes))
	i := slices.IndexFunc(recording.Rollouts, func(r *model.Rollout) bool { return r.Object.Name == "d-slow" })
	if slow := recording.Rollouts[i]; slow.Ending != model.Converged || math.Abs(float64(slow.Duration()-stopwatch)) > 0.05*float64(stopwatch) || len(slow.Waits) == 0 {
		t.Errorf("the slow rollout %s after %s and %d waits; the stopwatch shows %s", slow.Ending, slow.Duration(), len(slow.Waits), stopwatch)
	} else {
		t.Logf("the slow rollout took %s, and %s by the stopwatch", slow.Duration(), stopwatch)
	}
}

// expectCauses checks that just these objects are stuck, each with its cause and with one finding.
func expectCauses(report diagnose.Report, causes map[string]string) error {
	named := 0
	for _, u := range report.Unfinished {
		for _, object := range append(u.Others, u.Object) {
			cause, broken := causes[object.Name]
			if text := fmt.Sprint(u.Reason, u.WaitingOn); !broken || u.State == diagnose.InProgress || !strings.Contains(text, cause) {
				return fmt.Errorf("%s is %s on %s, want %q", object, u.State, text, cause)
			}
			named++
		}
	}
	for _, finding := range report.Findings {
		if finding.Severity != rule.Blocking || strings.HasSuffix(finding.Object.Name, "-ok") || finding.Object.Name == "d-slow" {
			return fmt.Errorf("a false finding: %+v", finding)
		}
	}
	if named != len(causes) {
		return fmt.Errorf("%d of %d are named", named, len(causes))
	}
	return nil
}

// compareWithOthers judges every object as kstatus and kubectl do. The differences are in docs/rollouts.md.
func (w *world) compareWithOthers() {
	w.must(workload("Deployment", "default", "d-paused", "app:1h", "")+"  paused: true\n"+
		workload("StatefulSet", "default", "s-ondelete", "app:1h", "")+"  updateStrategy: {type: OnDelete}\n", "apply", "-f", "-")
	w.must("", "wait", "--for=jsonpath={.status.replicas}=1", "statefulset/s-ondelete", "--timeout=1m")
	w.must("", "wait", "--for=jsonpath={.status.observedGeneration}=1", "deployment/d-paused", "--timeout=1m")
	differs := map[string]bool{"d-paused": true, "s-ondelete": true}
	for _, kind := range []string{"Deployment.v1.apps", "StatefulSet.v1.apps", "ReplicaSet.v1.apps", "Pod.v1.", "PersistentVolumeClaim.v1."} {
		gvk, _ := kschema.ParseKindArg(kind)
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(*gvk)
		check(w.T, w.List(w.Context(), &list))
		for _, obj := range list.Items {
			ours := readiness.Judge{}.Of(gvk.GroupKind(), &obj)
			theirs, err := kstatus.Compute(&obj)
			if check(w.T, err); (ours.Condition == "") != (theirs.Status == kstatus.CurrentStatus) != differs[obj.GetName()] {
				w.Errorf("%s %s is %q (%s), and %s to kstatus", gvk.Kind, obj.GetName(), ours.Condition, ours.Reason, theirs.Status)
			}
			if gvk.Kind != "Deployment" && gvk.Kind != "StatefulSet" || differs[obj.GetName()] {
				continue
			}
			said := w.kubectl("", "rollout", "status", "--watch=false", "-n", obj.GetNamespace(), gvk.Kind+"/"+obj.GetName())
			if done := said.Status == 0 && !strings.HasPrefix(said.Stdout, "Waiting"); done != (ours.Condition == "") {
				w.Errorf("%s is %q (%s), and kubectl says %+v", obj.GetName(), ours.Condition, ours.Reason, said)
			}
		}
	}
	w.must("", "delete", "deployment/d-paused", "statefulset/s-ondelete", "--cascade=foreground")
}
