package diff

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconciletrace/reconciletrace/model"
)

func managed(manager string, operation metav1.ManagedFieldsOperationType, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, FieldsV1: &metav1.FieldsV1{Raw: []byte(fields)}}
}

var managers = []metav1.ManagedFieldsEntry{
	managed("helm", "Apply", `{"f:metadata":{"f:labels":{"f:app":{}}},"f:spec":{"f:releases":{},"f:users":{"k:{\"name\":\"MARK\"}":{".":{},"f:role":{},"f:quota":{}}},"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{".":{},"f:name":{}}}}}`),
	managed("operator", "Update", `{"f:metadata":{"f:finalizers":{".":{},"v:\"a/b\"":{}}},"f:spec":{"f:users":{"k:{\"name\":\"b\"}":{".":{},"f:role":{}}}}}`),
	managed("kubelet", "Update", `{"f:status":{"f:conditions":{"k:{\"type\":\"Ready\"}":{".":{},"f:status":{}}}}}`),
	managed("broken", "Update", `{`),
	{Manager: "empty"},
}

func TestOwner(t *testing.T) {
	for path, want := range map[string]string{
		`metadata.labels["app"]`:               "helm",
		`metadata.labels["other"]`:             "",
		`metadata.finalizers["a/b"]`:           "operator",
		`spec.releases[2].notes`:               "helm",
		`spec.ports[port=80].name`:             "helm",
		`spec.ports[port=81].name`:             "",
		`spec.users[0].quota`:                  "helm",
		`spec.users[0].role`:                   "", // Either of two entries could be meant.
		`status.conditions[type=Ready]`:        "kubelet",
		`status.conditions[type=Ready].status`: "kubelet",
		`status.conditions[type=Other].status`: "",
		``:                                     "",
	} {
		if got, ok := Owner(managers, path); got.Manager != want || ok != (want != "") {
			t.Errorf("Owner(%s) = %q, %v; want %q", path, got.Manager, ok, want)
		}
	}
}

func TestAttribute(t *testing.T) {
	changes := model.Changes{
		{Op: model.Remove, Path: `metadata.finalizers["a/b"]`},
		{Op: model.Replace, Path: "status.conditions[type=Ready].status"},
		{Op: model.Truncated},
	}
	if top := Attribute(changes, managers, managers[2:]); top.Manager != "kubelet" {
		t.Errorf("top = %q", top.Manager)
	}
	expect(t, changes, `remove metadata.finalizers["a/b"] operator`, "replace status.conditions[type=Ready].status kubelet", "truncated")
	if top := Attribute(changes[:1], managers, managers); top.Manager != "" {
		t.Errorf("a removal named the writer %q", top.Manager)
	}
}

func TestTakeovers(t *testing.T) {
	after := []metav1.ManagedFieldsEntry{
		managed("helm", "Apply", `{"f:spec":{"f:users":{"k:{\"name\":\"MARK\"}":{".":{},"f:role":{}}}}}`),
		managed("operator", "Update", `{"f:spec":{"f:releases":{},"f:users":{"k:{\"name\":\"MARK\"}":{"f:quota":{}}}}}`),
		managers[2],
		managed("third", "Update", `{"f:metadata":{"f:labels":{"f:app":{}}}}`),
	}
	want := []model.Takeover{
		{Path: "spec.ports[port=80]", From: "helm", Applied: true},
		{Path: "spec.releases", From: "helm", Applied: true},
		{Path: "spec.users[*].quota", From: "helm", Applied: true, Touched: true},
	}
	got := Takeovers(managers, after, "operator", model.Changes{{Op: model.Replace, Path: "spec.users[1].quota"}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := Takeovers(managers, managers, "operator", nil); got != nil {
		t.Errorf("with no change: %v", got)
	}
}
