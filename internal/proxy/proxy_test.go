package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/reconciletrace/reconciletrace/model"
)

var widgetResource = kschema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func newNamespace(t *testing.T) string {
	t.Helper()
	created, err := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Namespaces().
		Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	check(t, err)
	return created.Name
}

func widget(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte("apiVersion: example.com/v1\nkind: Widget\n"+text), &obj.Object))
	return obj
}

func TestALostRaceNamesItsRival(t *testing.T) {
	for _, media := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(media, func(t *testing.T) {
			t.Parallel()
			ctx, namespace := t.Context(), newNamespace(t)
			via, stop := record(t, cluster.Config)
			via.ContentType = media
			ours, theirs := kubernetes.NewForConfigOrDie(via).CoreV1().Secrets(namespace), kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Secrets(namespace)
			// The server compresses a list of this size.
			_, err := theirs.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"big": strings.Repeat("MARK", 50000)}}, metav1.CreateOptions{})
			check(t, err)
			list, err := ours.List(ctx, metav1.ListOptions{})
			check(t, err)
			events, err := ours.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
			check(t, err)
			defer events.Stop()
			_, err = theirs.Patch(ctx, "s", types.MergePatchType, []byte(`{"stringData":{"theirs":"MARK"}}`), metav1.PatchOptions{FieldManager: "rival"})
			check(t, err)
			newer := (<-events.ResultChan()).Object.(*corev1.Secret)

			stale := &list.Items[0]
			stale.Annotations, newer.Annotations = map[string]string{"hash": "MARK"}, map[string]string{"hash": "MARK"}
			if _, err := ours.Update(ctx, stale, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				t.Fatalf("got %v, want a conflict", err)
			}
			stored, err := ours.Update(ctx, newer, metav1.UpdateOptions{})
			check(t, err)
			_, err = ours.Update(ctx, stored, metav1.UpdateOptions{})
			check(t, err)
			check(t, ours.Delete(ctx, "s", metav1.DeleteOptions{DryRun: []string{"All"}}))
			check(t, ours.Delete(ctx, "s", metav1.DeleteOptions{}))

			got := stop()
			writes := got.expectWrites(t,
				`update Secret conflict add:metadata.annotations["hash"]`, `update Secret applied add:metadata.annotations["hash"]`,
				"update Secret unchanged", "delete Secret applied", "delete Secret applied")
			if rival := writes[0].Notes.Rival; rival.Manager != "rival" || rival.Relation != model.Outsider || len(rival.Changes) != 1 || rival.Changes[0].Path != `data["theirs"]` {
				t.Errorf("rival: %+v", rival)
			}
			if w := writes[1]; !w.AsIntended || w.Manager != "operator" || w.Controller != "operator" || w.AuditID == "" || !writes[3].DryRun {
				t.Errorf("writes: %+v and %+v", w, writes[3])
			}
			if c := writes[0].Rollout; c.Ending != model.Deleted || c.Counts.Writes != 4 || c.Counts.Conflicts != 1 || !c.Process.External {
				t.Errorf("convergence: %+v", c)
			}
			if want := (Counts{Requests: 7, Calls: 6, Writes: 5}); got.counts != want {
				t.Errorf("counted %+v", got.counts)
			}
		})
	}
}

func TestOutcomesOnACustomResource(t *testing.T) {
	t.Parallel()
	ctx, namespace := t.Context(), newNamespace(t)
	via, stop := record(t, cluster.Config)
	via.WarningHandler = rest.NoWarnings{}
	ours := dynamic.NewForConfigOrDie(via).Resource(widgetResource).Namespace(namespace)
	// Nothing has shown the kind yet, so the proxy has to ask discovery.
	if err := ours.Delete(ctx, "w", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		t.Fatal(err)
	}
	_, err := dynamic.NewForConfigOrDie(cluster.Config).Resource(widgetResource).Namespace(namespace).
		Apply(ctx, "w", widget(t, "metadata: {name: w}\n"+`spec: {size: 1, releases: [{name: MARK, notes: ""}]}`), metav1.ApplyOptions{FieldManager: "helm"})
	check(t, err)
	obj, err := ours.Get(ctx, "w", metav1.GetOptions{})
	check(t, err)

	// A Go struct would drop the empty notes in this way.
	obj.Object["spec"] = map[string]any{"size": 1, "releases": []any{map[string]any{"name": "MARK"}}}
	obj.SetFinalizers([]string{"example.com/f"})
	obj, err = ours.Update(ctx, obj, metav1.UpdateOptions{})
	check(t, err)
	obj.Object["status"] = map[string]any{"phase": "MARK"}
	_, err = ours.Update(ctx, obj, metav1.UpdateOptions{})
	check(t, err)
	_, err = ours.Patch(ctx, "w", types.MergePatchType, []byte(`{"spec":{"typo":"MARK"}}`), metav1.PatchOptions{})
	check(t, err)
	if _, err = ours.Patch(ctx, "w", types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/mode","value":"MARK"}]`), metav1.PatchOptions{}); !apierrors.IsInvalid(err) {
		t.Fatal(err)
	}
	if _, err = ours.Apply(ctx, "w", widget(t, "metadata: {name: w}\nspec: {size: 2}"), metav1.ApplyOptions{FieldManager: "operator"}); !apierrors.IsConflict(err) {
		t.Fatal(err)
	}
	_, err = metadata.NewForConfigOrDie(via).Resource(widgetResource).Namespace(namespace).
		Patch(ctx, "w", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
	check(t, err)

	writes := stop().expectWrites(t, "delete Widget rejected",
		`update Widget applied add:metadata.finalizers["example.com/f"]`, "update Widget discarded add:status.phase",
		"patch Widget discarded add:spec.typo", "patch Widget rejected add:spec.mode", "apply Widget conflict replace:spec.size",
		`patch Widget applied add:metadata.labels["a"]`)
	if diff := cmp.Diff([]model.Takeover{{Path: "spec.releases", From: "helm", Applied: true}}, writes[1].Notes.Takeovers) +
		cmp.Diff([]string{`unknown field "spec.typo"`}, writes[3].Notes.Warnings) +
		cmp.Diff([]model.FieldCause{{Type: "FieldValueNotSupported", Field: "spec.mode"}}, writes[4].Notes.Failure.Causes) +
		cmp.Diff([]model.FieldCause{{Type: "FieldManagerConflict", Field: "spec.size", Manager: "helm"}}, writes[5].Notes.Failure.Causes); diff != "" {
		t.Error(diff)
	}
}

func TestWritesGroupByTopOwnerAndGeneration(t *testing.T) {
	t.Parallel()
	ctx, namespace := t.Context(), newNamespace(t)
	via, stop := record(t, cluster.Config)
	tops, core := dynamic.NewForConfigOrDie(via).Resource(widgetResource).Namespace(namespace), kubernetes.NewForConfigOrDie(via).CoreV1()
	top, err := tops.Create(ctx, widget(t, "metadata: {name: top}"), metav1.CreateOptions{})
	check(t, err)
	ownedBy := func(owner metav1.Object, gvk kschema.GroupVersionKind) metav1.ObjectMeta {
		return metav1.ObjectMeta{GenerateName: "child-", Labels: map[string]string{"a": "b"}, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, gvk)}}
	}
	middle := &corev1.ReplicationController{ObjectMeta: ownedBy(top, top.GroupVersionKind())}
	middle.Spec.Template = &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: middle.Labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
	middle, err = core.ReplicationControllers(namespace).Create(ctx, middle, metav1.CreateOptions{})
	check(t, err)
	_, err = core.ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(middle, corev1.SchemeGroupVersion.WithKind("ReplicationController"))}, metav1.CreateOptions{})
	check(t, err)
	_, err = tops.Patch(ctx, "top", types.MergePatchType, []byte(`{"status":{"observedGeneration":1}}`), metav1.PatchOptions{}, "status")
	check(t, err)
	_, err = tops.Patch(ctx, "top", types.MergePatchType, []byte(`{"spec":{"size":2}}`), metav1.PatchOptions{})
	check(t, err)
	_, err = core.ReplicationControllers(namespace).UpdateScale(ctx, middle.Name,
		&autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: middle.Name}, Spec: autoscalingv1.ScaleSpec{Replicas: 3}}, metav1.UpdateOptions{})
	check(t, err)

	var got []string
	for _, c := range stop().Rollouts {
		if c.Ending != model.Idle {
			got = append(got, fmt.Sprint(c.Object.Kind, " ", c.Object.Name, " ", c.Ending, " ", len(c.Calls)))
		}
	}
	if diff := cmp.Diff([]string{"Widget top converged 4", "Widget top unsettled 2"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheUsersOwnRightsApply(t *testing.T) {
	t.Parallel()
	nobody, err := cluster.User("nobody")
	check(t, err)
	via, stop := record(t, nobody)
	if _, err := kubernetes.NewForConfigOrDie(via).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Fatalf("got %v", err)
	}
	got := stop()
	if failure := got.Calls[0].Notes.Failure; !failure.RBAC || failure.Resource != "pods" || !got.Processes[0].External {
		t.Errorf("got %+v", failure)
	}
}

func TestTheAPIServerUpgradesAConnection(t *testing.T) {
	t.Parallel()
	via, _ := record(t, cluster.Config)
	response := send(t, via, http.MethodGet, "/api/v1/namespaces?watch=1", "", http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {via.Host},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"MDEyMzQ1Njc4OWFiY2RlZg=="},
	})
	if _, err := response.Body.Read(make([]byte, 1)); err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		t.Errorf("got %s, %v", response.Status, err)
	}
}

func TestAnOwnerThatSaysItIsNotDoneIsUnsettled(t *testing.T) {
	t.Parallel()
	via, stop := record(t, cluster.Config)
	ours := dynamic.NewForConfigOrDie(via).Resource(widgetResource).Namespace(newNamespace(t))
	want := map[string]model.Ending{"Ready-False": model.Unsettled, "Complete-False": model.Unsettled, "Succeeded-Unknown": model.Unsettled, "Complete-True": model.Converged}
	for condition := range want {
		name := strings.ToLower(condition)
		_, err := ours.Create(t.Context(), widget(t, "metadata: {name: "+name+"}"), metav1.CreateOptions{})
		check(t, err)
		conditionType, status, _ := strings.Cut(condition, "-")
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, conditionType, status)
		_, err = ours.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		check(t, err)
	}
	got := map[string]model.Ending{}
	for _, c := range stop().Rollouts {
		got[c.Object.Name] = c.Ending
	}
	for condition, ending := range want {
		if got[strings.ToLower(condition)] != ending {
			t.Errorf("with %s: got %v", condition, got)
		}
	}
}

func TestAWriteToAnObjectNotSeenBeforeIsApplied(t *testing.T) {
	t.Parallel()
	ctx, namespace := t.Context(), newNamespace(t)
	via, stop := record(t, cluster.Config)
	_, err := dynamic.NewForConfigOrDie(cluster.Config).Resource(widgetResource).Namespace(namespace).Create(ctx, widget(t, "metadata: {name: old}"), metav1.CreateOptions{})
	check(t, err)
	ours := dynamic.NewForConfigOrDie(via).Resource(widgetResource).Namespace(namespace)
	_, err = ours.Apply(ctx, "new", widget(t, "metadata: {name: new}\nspec: {size: 1}"), metav1.ApplyOptions{FieldManager: "operator"})
	check(t, err)
	_, err = ours.Patch(ctx, "old", types.MergePatchType, []byte(`{"spec":{"size":2}}`), metav1.PatchOptions{})
	check(t, err)
	stop().expectWrites(t, "apply Widget applied add:metadata.name add:spec.size", "patch Widget applied add:spec.size")
}
