package middleware_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconciletrace/reconciletrace/internal/cli"
	"github.com/reconciletrace/reconciletrace/internal/redact/leaktest"
	"github.com/reconciletrace/reconciletrace/middleware"
	"github.com/reconciletrace/reconciletrace/model"
	"github.com/reconciletrace/reconciletrace/trace"
)

const marker = "ZEBRAQUARTZ"

// plant puts the marker wherever a user might keep a secret, by every verb, and returns an error
// that quotes it in each way that an operator might.
func plant(ctx context.Context, op *operator) error {
	t, ns := op.t, op.namespace
	secret := &corev1.Secret{ObjectMeta: named(ns, "s"), Data: map[string][]byte{"a": []byte(marker)}}
	configMap := &corev1.ConfigMap{ObjectMeta: named(ns, "c"), Data: map[string]string{"a": marker}}
	deployment, w := newDeployment(ns, "d"), &Widget{ObjectMeta: named(ns, "w")}
	for _, obj := range []client.Object{secret, configMap, deployment, w} {
		must(t, op.Create(ctx, obj))
		op.read(ctx, obj)
		obj.SetAnnotations(map[string]string{"note": marker, corev1.LastAppliedConfigAnnotation: marker})
	}
	secret.Data["a"], secret.StringData = []byte(marker+"2"), map[string]string{"b": marker}
	configMap.Data["a"], configMap.BinaryData = marker+"2", map[string][]byte{"b": []byte(marker)}
	container := &deployment.Spec.Template.Spec.Containers[0]
	container.Env, container.Args = []corev1.EnvVar{{Name: "PASSWORD", Value: marker}}, []string{"--password", marker}
	w.Spec.Note, w.Spec.Pruned, w.Spec.Parts, w.Status.Phase = marker, marker, []part{{marker}}, marker
	for _, obj := range []client.Object{secret, configMap, deployment, w} {
		must(t, op.Update(ctx, obj))
	}
	must(t, op.Patch(ctx, secret, client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"c":"`+marker+`"}}`))))
	must(t, op.Patch(ctx, w, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/parts/-","value":{"name":"`+marker+`3"}}]`))))
	must(t, op.Patch(ctx, deployment, client.RawPatch(types.StrategicMergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"containers":[{"name":"db","env":[{"name":"TOKEN","value":"`+marker+`"}]}]}}}}`))))
	must(t, op.Apply(ctx, corev1ac.Secret("s", ns).WithStringData(map[string]string{"d": marker}), client.FieldOwner("applier")))
	secret.Data["e"], secret.ResourceVersion = []byte(marker), ""
	_, err := kubernetes.NewForConfigOrDie(op.GetConfig()).CoreV1().Secrets(ns).Update(ctx, secret, *new(client.UpdateOptions).AsUpdateOptions())
	must(t, err)
	_ = op.GetAPIReader().List(ctx, &corev1.PodList{}, client.InNamespace(ns), client.MatchingFields{"spec.nodeName": marker})

	rival(t, w, "", `{"spec":{"note":"`+marker+`4"}}`)
	conflict := op.Update(ctx, w)
	invalid := &Widget{ObjectMeta: named(ns, "invalid")}
	invalid.Spec.Mode = marker
	refused := op.Create(ctx, invalid)
	if conflict == nil || refused == nil || !strings.Contains(refused.Error(), marker) {
		t.Fatalf("want a conflict and a refusal that quotes the marker, got %v and %v", conflict, refused)
	}
	for _, format := range []string{"%w", "%v", "%q", "%+v", "%#v"} {
		_ = trace.Action(ctx, w, "quote", func(context.Context) error { return fmt.Errorf("while planting: "+format, refused) })
	}
	return errors.Join(errors.New("own words"), errors.New(refused.Error()), conflict)
}

// publicOutput is all that a stopped operator, and rtrace, have made of a run.
func publicOutput(op *operator, object string) []byte {
	t := op.t
	var everything bytes.Buffer
	page := t.TempDir() + "/report.html"
	for _, args := range [][]string{{"report", "-o", page}, {"diagnose", "--format=json"}, {"explain", "--object", object}} {
		if status := cli.Run(t.Context(), append(args, op.options.File), nil, &everything, &everything); status > 1 {
			t.Fatalf("rtrace %s: %s", args[0], &everything)
		}
	}
	for _, path := range []string{op.options.File, page} {
		text, err := os.ReadFile(path)
		must(t, err)
		everything.Write(text)
	}
	families, err := metrics.Registry.Gather()
	must(t, err)
	fmt.Fprint(&everything, families, op.logs.with("Write failed"), op.logs.with("Tracing"), op.logs.with("spans"))
	return everything.Bytes()
}

type tokenRequest struct{ Namespace, Name, Token string }

func TestNoRandomSecretLeaves(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 2))
	var secrets []string
	secret := func() string {
		secrets = append(secrets, leaktest.Secret(random))
		return secrets[len(secrets)-1]
	}
	labelValue := func() string {
		secrets = append(secrets, fmt.Sprintf("t%x", random.Uint64()>>16))
		return secrets[len(secrets)-1]
	}
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no such key in "+r.URL.Path, http.StatusForbidden)
	}))
	defer refusing.Close()
	op := newOperator(t, func(s *setup) { s.options.Endpoint = refusing.URL + "/" + labelValue() + "?api-key=" + labelValue() })

	middleware.TraceRequests[tokenRequest](op.Manager)
	request, reconciled := tokenRequest{op.namespace, "w", secret()}, make(chan struct{})
	must(t, builder.TypedControllerManagedBy[tokenRequest](op.Manager).Named("typed").
		WatchesRawSource(source.TypedFunc[tokenRequest](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[tokenRequest]) error {
			queue.Add(request)
			return nil
		})).
		Complete(reconcile.TypedFunc[tokenRequest](func(context.Context, tokenRequest) (reconcile.Result, error) {
			close(reconciled)
			return reconcile.Result{}, nil
		})))
	op.start()
	<-reconciled

	const wordlike = "marmalade"
	secrets = append(secrets, wordlike)
	login := create(t, &corev1.Secret{ObjectMeta: named(op.namespace, "login"), Data: map[string][]byte{"password": []byte(wordlike)}})
	pod := create(t, newPod(op.namespace, "p"))
	op.run(func(ctx context.Context) {
		op.read(ctx, login)
		op.read(ctx, pod)
		failures := []error{fmt.Errorf("login as %s was refused", wordlike)}
		for range 20 {
			failures = append(failures, leaktest.Errors(secret())...)
		}
		for _, err := range failures {
			_ = trace.Action(ctx, pod, "parse", func(context.Context) error { return err })
		}
		trace.Pending(ctx, pod, "password", wordlike, "postgres://admin:"+secret()+"@db/app")
		pod.Labels, pod.Spec.Containers[0].Image = map[string]string{"api-token": labelValue()}, "admin:"+labelValue()+"@registry.example.com/app"
		must(t, op.Update(ctx, pod))
		pod.Status.Conditions = []corev1.PodCondition{{Type: "Linked", Status: "False", Reason: "postgres://admin:" + secret() + "@db/app"}}
		must(t, op.Status().Update(ctx, pod))
		must(t, op.List(ctx, &corev1.PodList{}, client.MatchingLabels{"token": labelValue(), "app": "db"}))
	})
	recording := op.stop()
	equal(t, "the custom request", only(t, reconcilesOf(recording, "typed")).Object.Name, "w")
	if reads := only(t, reconcilesOf(recording, "script")).Reads; !strings.Contains(string(reads), "app=db") {
		t.Errorf("the harmless part of the selector is missing from %q", reads)
	}
	only(t, op.logs.with("Dropping spans"))
	everything := string(publicOutput(op, "pod/p"))
	for _, secret := range secrets {
		if piece := leaktest.Find(everything, secret); piece != "" {
			at := strings.Index(everything, piece)
			t.Errorf("%s left in: %s", secret, everything[max(0, at-200):at+len(piece)])
		}
	}
}

func TestWholeMessages(t *testing.T) {
	t.Parallel()
	const message = `cannot parse "x9Kq2"`
	op := newOperator(t, func(s *setup) { s.options.WholeMessages = true }).start()
	op.run(func(ctx context.Context) {
		_ = trace.Action(ctx, nil, "parse", func(context.Context) error { return errors.New(message) })
	})
	equal(t, "error", only(t, only(t, op.stop().Reconciles).Steps.Actions).Error, message)
}

func TestNoSecretLeaves(t *testing.T) {
	t.Parallel()
	op := newOperator(t, patching, func(s *setup) { s.options.AllowValues = []string{"Secret:data", "Secret:stringData"} })
	contexts, result := make(chan context.Context), make(chan error)
	must(t, op.controller("planter", &corev1.ServiceAccount{}).Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		contexts <- ctx
		return reconcile.Result{}, reconcile.TerminalError(<-result)
	})))
	op.start()
	create(t, &corev1.ServiceAccount{ObjectMeta: named(op.namespace, "start")})
	func() {
		defer close(result)
		result <- plant(<-contexts, op)
	}()
	op.await("the reconcile", func(r *model.Recording) bool { return len(r.Reconciles) > 0 })
	run := only(t, op.stop().Reconciles)
	if len(run.Calls) < 15 || !strings.Contains(run.Error, "own words") {
		t.Fatalf("recorded %d calls and the error %q", len(run.Calls), run.Error)
	}

	everything := publicOutput(op, "widget/w")
	forms := []string{marker, strings.ToLower(marker), hex.EncodeToString([]byte(marker)), strings.Trim(fmt.Sprintf("%d", []byte(marker)), "[]")}
	for shift := range 3 { // Base64 looks different at each alignment.
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(marker[shift:]))[:8])
	}
	for _, form := range forms {
		if at := bytes.Index(everything, []byte(form)); at >= 0 {
			t.Errorf("the marker left as %s: %s", form, everything[max(0, at-200):at+len(form)])
		}
	}
}

func TestAllowedValuesAreRecorded(t *testing.T) {
	t.Parallel()
	op := newOperator(t, func(s *setup) { s.options.AllowValues = []string{`metadata.annotations["example.com/hash"]`} }).start()
	pod := create(t, newPod(op.namespace, "p"))
	op.run(func(ctx context.Context) {
		op.read(ctx, pod)
		pod.Annotations = map[string]string{"other": "new"}
		must(t, op.Update(ctx, stamp(pod)))
	})
	changes := only(t, op.stop().Calls).Changed()
	equal(t, "allowed value", changes[0].New, `"new"`)
	equal(t, "first character of the other", changes[1].New[:1], "#")
}
