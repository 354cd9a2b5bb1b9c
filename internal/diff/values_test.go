package diff

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const credentials = `
metadata: {labels: {api-token: MARK, example.com/APIKey: MARK, session: MARK7f3a9c01d2e4b5a6}}
spec:
  rootPassword: 48291736
  pin: 48291736
  tokens: {MARK: {ttl: 48291736}}
  credentials: [{MARK: 48291736}]
  backends: {"postgres://admin:MARK@db/app": 48291736, "host=db password=MARK": true}
  image: admin:MARK@registry.example.com/app
status:
  phase: "admin:MARK@db"
  conditions: [{type: Ready, status: "False", reason: "postgres://admin:MARK@db/app"}]`

func TestCredentialsAreFingerprints(t *testing.T) {
	a, b := parse(t, credentials), parse(t, strings.NewReplacer("MARK", "MARK2", "48291736", "482917362").Replace(credentials))
	d := newDiffer(t)
	for _, changes := range []any{d.Objects("X", nil, a), d.Objects("X", a, b), d.Objects("X", b, nil)} {
		if all := fmt.Sprint(changes); strings.Contains(all, "MARK") || strings.Contains(all, "48291736") || !strings.Contains(all, "spec.rootPassword") {
			t.Errorf("got %s", all)
		}
	}
}

func TestFieldUnderAHiddenKeyIsStillFound(t *testing.T) {
	d, sent := newDiffer(t), parse(t, `spec: {tokens: {abc: 1}}`)
	intent := d.Objects("X", nil, sent)
	expect(t, d.Discarded("X", "", intent, nil, sent))
	if dropped := d.Discarded("X", "", intent, nil, parse(t, `spec: {tokens: {other: 1}}`)); len(dropped) != 1 {
		t.Errorf("discarded = %v, want the one change", dropped)
	}
	fields := []metav1.ManagedFieldsEntry{{Manager: "helm", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{"f:tokens":{"f:abc":{}}}}`)}}}
	if owner, _ := Owner(fields, intent[0].Path); owner.Manager != "helm" {
		t.Errorf("%s is owned by %q", intent[0].Path, owner.Manager)
	}
}

func TestCausesInAStatusAreRecorded(t *testing.T) {
	expect(t, newDiffer(t).Objects("Pod", parse(t, `status: {containerStatuses: [{name: a, state: {running: {}}}]}`), parse(t, `
spec: {volumes: [{name: v}], secretRef: {port: 1}, secret: {defaultMode: true}, image: "registry:5000/app:1@sha256:0a1b"}
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: private}]
  containerStatuses:
  - {name: a, state: {terminated: {reason: OOMKilled, exitCode: 137}}}
  - {name: b, state: {waiting: {reason: ImagePullBackOff, message: private}}}`)),
		`add spec.image "registry:5000/app:1@sha256:0a1b"`, `add spec.secret.defaultMode true`, `add spec.secretRef.port 1`, `add spec.volumes[name=v] #`,
		`add status.conditions[type=PodScheduled] {"type":"PodScheduled","status":"False","reason":"Unschedulable"}`,
		`remove status.containerStatuses[name=a].state.running {}`,
		`add status.containerStatuses[name=a].state.terminated.exitCode 137`,
		`add status.containerStatuses[name=a].state.terminated.reason "OOMKilled"`,
		`add status.containerStatuses[name=b] {"state":"waiting","reason":"ImagePullBackOff"}`,
		`add status.phase "Pending"`)
}
