package diff

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

var podEdits = []struct {
	name string
	edit func(*corev1.Pod)
	want []string
}{
	{"never listed", func(p *corev1.Pod) {
		p.Kind, p.Generation, p.ResourceVersion = "Other", 9, "8"
		p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "m"}}
	}, nil},
	{"metadata", func(p *corev1.Pod) {
		p.Labels = nil
		p.Annotations["config-hash"] = "b"
		p.Finalizers = []string{"example.com/two", "example.com/three"}
		p.OwnerReferences = nil
	}, []string{
		`replace metadata.annotations["config-hash"] # #`,
		`remove metadata.finalizers["example.com/one"] "example.com/one"`,
		`add metadata.finalizers["example.com/three"] "example.com/three"`,
		`remove metadata.labels["app"] "db"`,
		`remove metadata.ownerReferences[uid=u1] #`,
	}},
	{"container", func(p *corev1.Pod) {
		c := &p.Spec.Containers[0]
		c.Image, c.Args[1], c.Env[1].Value, c.TTY = "redis:8", "6380", "3", true
		c.Resources.Limits["cpu"] = resource.MustParse("2")
		c.Resources.Limits["memory"] = resource.MustParse("1024Mi")
	}, []string{
		`replace spec.containers[name=db].args[1] # #`,
		`replace spec.containers[name=db].env[name=B].value # #`,
		`replace spec.containers[name=db].image "redis:7" "redis:8"`,
		`replace spec.containers[name=db].resources.limits.cpu # #`,
		`add spec.containers[name=db].tty true`,
	}},
	{"a subtree is listed by its leaves", func(p *corev1.Pod) {
		p.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0)), SupplementalGroups: []int64{5}}
		p.Spec.Affinity = &corev1.Affinity{}
	}, []string{`add spec.affinity {}`, `add spec.securityContext.runAsUser 0`, `add spec.securityContext.supplementalGroups[0] 5`}},
	{"an insertion is one change", func(p *corev1.Pod) {
		p.Spec.Containers[0].Args = slices.Insert(p.Spec.Containers[0].Args, 0, "-v")
	}, []string{`add spec.containers[name=db].args[0] #`}},
	{"conditions", func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{
			{Type: "Ready", Status: "False", Reason: "Down", Message: "oh"},
			{Type: "Sized", Status: "True", Reason: "Fits", Message: "private"},
		}
	}, []string{
		`replace status.conditions[type=Ready].message # #`,
		`replace status.conditions[type=Ready].reason "Up" "Down"`,
		`replace status.conditions[type=Ready].status "True" "False"`,
		`add status.conditions[type=Sized] {"type":"Sized","status":"True","reason":"Fits"}`,
	}},
	{"entries merely moved", func(p *corev1.Pod) {
		slices.Reverse(p.Spec.Containers[0].Env)
		slices.Reverse(p.Spec.Containers[0].VolumeMounts)
		slices.Reverse(p.Spec.Containers)
		slices.Reverse(p.Spec.Tolerations)
	}, []string{
		`reorder spec.containers`,
		`reorder spec.containers[name=db].env`,
		`reorder spec.containers[name=db].volumeMounts`,
		`reorder spec.tolerations`,
	}},
}

func TestObjects(t *testing.T) {
	d := newDiffer(t)
	for _, tt := range podEdits {
		t.Run(tt.name, func(t *testing.T) {
			old, edited := newPod(t), newPod(t)
			tt.edit(edited)
			expect(t, d.Objects("Pod", old, edited), tt.want...)
			expectOneResult(t, d, old, edited)
		})
	}
}

func expectOneResult(t *testing.T, d *Differ, a, b runtime.Object) {
	t.Helper()
	want := d.Objects("Pod", a, b)
	ua, ub := overTheWire(t, a), overTheWire(t, b)
	for _, pair := range [][2]runtime.Object{{ua, ub}, {a, ub}, {ua, b}} {
		if diff := cmp.Diff(want, d.Objects("Pod", pair[0], pair[1])); diff != "" {
			t.Fatalf("%T against %T differs from typed:\n%s", pair[0], pair[1], diff)
		}
	}
	expect(t, d.Objects("Pod", a, ua))
}

func TestRepresentationsAgreeOnRandomPods(t *testing.T) {
	d := newDiffer(t)
	for seed := range int64(30) {
		fill := randfill.NewWithSeed(seed).NilChance(0.5).NumElements(0, 2).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = *resource.NewMilliQuantity(c.Int63n(3000), resource.DecimalSI)
			},
			func(*metav1.FieldsV1, randfill.Continue) {},
		)
		var a, b corev1.Pod
		fill.Fill(&a)
		a.DeepCopyInto(&b)
		fill.Fill([]any{&b.ObjectMeta, &b.Spec.Containers, &b.Spec.Volumes, &b.Status, &b.Spec}[seed%5])
		expectOneResult(t, d, &a, &b)
	}
}

func TestAgainstMetadataOnly(t *testing.T) {
	pod := newPod(t)
	partial := &metav1.PartialObjectMetadata{ObjectMeta: *pod.ObjectMeta.DeepCopy()}
	partial.Labels["app"] = "web"
	expect(t, newDiffer(t).Objects("Pod", overTheWire(t, pod), partial), `replace metadata.labels["app"] "db" "web"`)
}

func TestGoValuesInUnstructured(t *testing.T) {
	loose := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"n": 3, "f": 2.0, "list": []string{"a"}, "map": map[string]string{"k": "v"}, "none": nil, "func": func() {},
	}}}
	expect(t, newDiffer(t).Objects("X", parse(t, `spec: {"n": 3, f: 2, list: [a], map: {k: v}}`), loose))
}

func TestNoValueLeaks(t *testing.T) {
	const text = `
metadata: {annotations: {image: MARK, kubectl.kubernetes.io/last-applied-configuration: MARK}}
data: {image: MARK}
spec:
  image: https://user:MARK@host/disk
  users: [{name: MARK, password: MARK}]
  conditions: [{type: MARK, reason: MARK}]
  labels: {a: MARK}
  containers: [{name: c, args: [MARK], env: [{name: E, value: MARK}]}]
status: {conditions: [{type: T, message: MARK}]}`
	a, b := parse(t, text), parse(t, strings.NewReplacer("name: MARK", "name: MARK", "MARK", "MARK2").Replace(text))
	d := newDiffer(t)
	for _, changes := range []model.Changes{d.Objects("X", nil, a), d.Objects("X", a, b), d.Objects("X", b, nil)} {
		if all := fmt.Sprint(changes); len(changes) < 9 || strings.Contains(all, "MARK") {
			t.Errorf("got %s", all)
		}
	}
}

func TestAllowedPaths(t *testing.T) {
	d := newDiffer(t, `Pod:metadata.annotations["config-hash"]`, "spec.containers[*].env[name=A]", "Job:status")
	old, edited := newPod(t), newPod(t)
	edited.Annotations["config-hash"], edited.Status.Phase = "b", "Failed"
	edited.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "x"}, {Name: "B", Value: "y"}}
	expect(t, d.Objects("Pod", old, edited),
		`replace metadata.annotations["config-hash"] "a" "b"`,
		`replace spec.containers[name=db].env[name=A].value "1" "x"`,
		`replace spec.containers[name=db].env[name=B].value # #`,
		`replace status.phase "Running" "Failed"`)
}

func TestSecretsAreNeverAllowed(t *testing.T) {
	secret := parse(t, `{metadata: {annotations: {note: hi, kubectl.kubernetes.io/last-applied-configuration: x}}, data: {a: eA==}, stringData: {pin: 1234}}`)
	expect(t, newDiffer(t, "[*]", "Secret:data").Objects("Secret", nil, secret),
		`add metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"] #`,
		`add metadata.annotations["note"] "hi"`, `add data["a"] #`, `add stringData["pin"] #`)
}

func TestMalformedAllowedPath(t *testing.T) {
	for _, path := range []string{"", "Pod:", "spec..x", "spec[", `spec["x]`, "spec.x y", "spec.*", "spec."} {
		if _, err := New([]string{path}); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", path)) {
			t.Errorf("New(%q) = %v", path, err)
		}
	}
}

func TestFingerprintsCoverTheValueAlone(t *testing.T) {
	obj := parse(t, `spec: {a: x, b: x, c: z}`)
	got := newDiffer(t).Objects("X", nil, obj)
	if got[0].New != got[1].New || got[0].New == got[2].New {
		t.Errorf("got %v", got)
	}
}

func TestBounds(t *testing.T) {
	edited := newPod(t)
	for i := range 500 {
		edited.Labels[fmt.Sprint(i, strings.Repeat("é\xff", i*20))] = strings.Repeat("\xff", i*20)
	}
	edited.Spec.NodeName, edited.Status.Phase = "n", "Failed"
	changes := newDiffer(t).Objects("Pod", newPod(t), edited)
	if len(changes) != maxChanges+1 {
		t.Fatalf("got %d changes", len(changes))
	}
	expect(t, changes[maxChanges-2:], "add spec.nodeName #", `replace status.phase "Running" "Failed"`, "truncated")
	for _, c := range changes {
		if len(c.Path) > 512+len("…") || len(c.New) > redact.MaxLiteral || !utf8.ValidString(c.Path+c.New) {
			t.Errorf("out of bounds: %q", c)
		}
	}
}

// Under the race detector this also shows that shared inputs are only read.
func TestInputsAreNotChanged(t *testing.T) {
	build := func(size int64) *corev1.Pod {
		pod := newPod(t)
		pod.Spec.Volumes[0].EmptyDir.SizeLimit = resource.NewQuantity(size, resource.BinarySI).ToDec()
		return pod
	}
	d, a, b := newDiffer(t), build(1), build(2)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { expect(t, d.Objects("Pod", a, b), "replace spec.volumes[name=data].emptyDir.sizeLimit # #") })
	}
	group.Wait()
}
