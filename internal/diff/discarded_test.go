package diff

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestDiscarded(t *testing.T) {
	for _, tt := range []struct {
		name, subresource, base, sent, response string
		want                                    []string
	}{
		{name: "status through the main resource", base: `{spec: {a: 1}, status: {ready: true, b: 1}}`, sent: `{spec: {a: 2}, status: {ready: false, b: 2, conditions: [{type: T}]}}`, response: `{spec: {a: 2}, status: {ready: true, b: 1}}`,
			want: []string{"replace status.b 1 2", `add status.conditions[type=T] {"type":"T"}`, "replace status.ready true false"}},
		{name: "no status subresource", base: `status: {b: 1}`, sent: `status: {b: 2}`, response: `status: {b: 2}`},
		{name: "metadata through a subresource", subresource: "resize", base: `metadata: {annotations: {h: a}, finalizers: [f]}`, sent: `metadata: {annotations: {h: b}}`, response: `metadata: {annotations: {h: a}, finalizers: [f]}`,
			want: []string{`replace metadata.annotations["h"] # #`, `remove metadata.finalizers["f"] "f"`}},
		{name: "an object built afresh", subresource: "status", base: `{metadata: {uid: u, labels: {a: b}}, spec: {a: 1, b: 1}}`, sent: `{spec: {b: 0}, status: {c: 1}}`, response: `{metadata: {uid: u, labels: {a: b}}, spec: {a: 1, b: 1}, status: {c: 1}}`},
		{name: "pruned", base: `spec: {}`, sent: `spec: {typo: 1, zero: 0, empty: "", none: {}}`, response: `spec: {}`, want: []string{"add spec.typo 1"}},
		{name: "defaulted", base: `spec: {a: x, b: x}`, sent: `spec: {b: "", list: [{k: 1}]}`, response: `spec: {a: x, b: x, list: [{k: 1, default: 2}]}`},
		{name: "normalised", base: `spec: {cpu: "1", memory: 1Gi}`, sent: `spec: {cpu: 1000m, memory: 2048Mi}`, response: `spec: {cpu: "1", memory: 2Gi}`},
		{name: "server-managed", base: `metadata: {creationTimestamp: a}`, sent: `metadata: {creationTimestamp: b, selfLink: c}`, response: `metadata: {creationTimestamp: a}`},
		{name: "stringData", base: `{}`, sent: `stringData: {a: b}`, response: `data: {a: Yg==}`},
		{name: "scale", subresource: "scale", base: `{}`, sent: `spec: {a: 1}`, response: `{}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d, kind := newDiffer(t), "X"
			if tt.name == "stringData" {
				kind = "Secret"
			}
			base := parse(t, tt.base)
			expect(t, d.Discarded(kind, tt.subresource, d.Objects(kind, base, parse(t, tt.sent)), base, parse(t, tt.response)), tt.want...)
		})
	}
}

func TestDiscardedWithTruncatedIntent(t *testing.T) {
	d, base, sent := newDiffer(t), newPod(t), newPod(t)
	for i := range 200 {
		sent.Labels[fmt.Sprint("l", i)] = "v"
	}
	response := sent.DeepCopy()
	sent.Status.Phase = corev1.PodFailed
	expect(t, d.Discarded("Pod", "", d.Objects("Pod", base, sent), base, response), `replace status.phase "Running" "Failed"`)
}

func TestAFieldThatTheGoTypeLacksIsNotDiscarded(t *testing.T) {
	d, pod := newDiffer(t), newPod(t)
	intent, _ := d.Patch("Pod", pod, types.MergePatchType, []byte(`{"spec":{"fromANewerRelease":1}}`))
	expect(t, intent, "add spec.fromANewerRelease 1")
	expect(t, d.Discarded("Pod", "", intent, pod, pod))
}

func TestDiscardedOnCreate(t *testing.T) {
	sent := parse(t, `{metadata: {generateName: a}, spec: {cpu: 1000m, zero: 0, list: [{name: a, typo: 1}]}, status: {phase: Running, count: 0}}`)
	response := parse(t, `{metadata: {name: ab}, spec: {cpu: "1", more: 1, list: [{name: injected}, {name: a, default: 1}]}, status: {phase: Pending}}`)
	expect(t, newDiffer(t).DiscardedOnCreate("X", sent, response), "add spec.list[0].typo 1", `add status.phase "Running"`)
}

func TestDeliberate(t *testing.T) {
	d := newDiffer(t)
	changes := d.Objects("X", parse(t, `spec: {notes: "", a: 1}`), parse(t, `spec: {resources: {}, a: 0}`))
	expect(t, d.Deliberate(changes), "replace spec.a 1 0")
}
