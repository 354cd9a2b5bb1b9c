package middleware_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const webhookName = "policy.example.com"

// admit puts a mutating webhook before the creates and updates in a namespace, and returns its server.
func admit(t *testing.T, namespace string, decide func(admission.Request) admission.Response) *httptest.Server {
	t.Helper()
	var active atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		if active.Store(true); req.Name == "probe" {
			return admission.Allowed("")
		}
		return decide(req)
	})})
	t.Cleanup(server.Close)
	create(t, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: named("", namespace), Webhooks: []admissionv1.MutatingWebhook{{
		Name: webhookName, SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*"}, Scope: new(admissionv1.NamespacedScope)},
		}},
	}}})
	eventually(t, "the webhook", func() bool {
		return admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(namespace, "probe")}, client.DryRunAll) == nil && active.Load()
	})
	return server
}

const webhookStamp = "example.com/admitted"

var admissions atomic.Int64

// stampEachWrite changes an annotation at every write.
func stampEachWrite(req admission.Request) admission.Response {
	var obj unstructured.Unstructured
	if err := obj.UnmarshalJSON(req.Object.Raw); err != nil {
		return admission.Denied(fmt.Sprint(err))
	}
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[webhookStamp] = strconv.FormatInt(admissions.Add(1), 10)
	return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", annotations))
}
