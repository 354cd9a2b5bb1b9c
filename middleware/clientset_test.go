package middleware_test

import (
	"context"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconciletrace/reconciletrace/model"
)

func TestClientsetCallsHaveDiffsAndOutcomes(t *testing.T) {
	for _, media := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(media, func(t *testing.T) {
			t.Parallel()
			op := newOperator(t).start()
			config := rest.CopyConfig(op.GetConfig())
			config.ContentType = media
			pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(op.namespace)
			create(t, newPod(op.namespace, "p"))
			op.run(func(ctx context.Context) {
				_, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "app!=web"})
				must(t, err)
				pod, err := pods.Get(ctx, "p", metav1.GetOptions{})
				must(t, err)
				pod.Labels = map[string]string{"app": "db"}
				_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
				must(t, err)
				if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
					t.Errorf("got %v, want a conflict", err)
				}
			})

			recording := op.stop()
			update, lost := only(t, callsNamed(recording, "update Pod")), only(t, callsNamed(recording, "update Pod/status"))
			equal(t, "intent", only(t, update.Intent), model.Change{Path: `metadata.labels["app"]`, Op: model.Add, New: `"db"`})
			equal(t, "stored as intended", update.AsIntended, true)
			equal(t, "rival", lost.Notes.Rival.Relation, model.Self)
			for _, name := range []string{"list Pod", "get Pod", "update Pod"} {
				if call := only(t, callsNamed(recording, name)); !strings.Contains(call.Site, "clientset_test.go") || call.AuditID == "" {
					t.Errorf("%s: site %q, Audit-ID %q", name, call.Site, call.AuditID)
				}
			}
			if reads := string(update.Reconcile.Reads); !strings.Contains(reads, "app!=web") {
				t.Errorf("reads: %q", reads)
			}
		})
	}
}

func TestTracingAClientsetReadMakesNoPatch(t *testing.T) {
	t.Parallel()
	op := newOperator(t, func(s *setup) { s.options.PatchMetadata = true }).start()
	create(t, newPod(op.namespace, "p"))
	op.run(func(ctx context.Context) {
		pod, err := kubernetes.NewForConfigOrDie(op.GetConfig()).CoreV1().Pods(op.namespace).Get(ctx, "p", metav1.GetOptions{})
		must(t, err)
		pod.Labels = map[string]string{"app": "db"}
		must(t, op.Update(ctx, pod))
	})
	equal(t, "method", only(t, op.writes()), "PUT")
}
