package reconcilers_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// faultyAgents answers with misbehave where a request holds the value "666", until it is healed.
func faultyAgents(misbehave http.HandlerFunc) (node kubelet.Options, heal func()) {
	var healed atomic.Bool
	node.WrapAgent = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if bytes.Contains(body, []byte(`"666"`)) && !healed.Load() {
				misbehave(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
	return node, func() { healed.Store(true) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestAFailingAgentIsNamed(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		node, heal := faultyAgents(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "disk \x1b[31mfull\xff"+strings.Repeat("!", 1<<20), http.StatusInternalServerError)
		})
		w := newWorld(t, node)
		set := w.readySet("db", 2, way)
		request := w.request(set, "hz", "666")
		const cause = `reconfigure on Pod db-1: the agent answered 500: "disk \x1b[31mfull\xff`
		w.awaitReason(set, &set.Status.Conditions, api.ReasonActionFailed, cause)
		w.awaitReason(request, &request.Status.Conditions, api.ReasonActionFailed, cause)
		heal()
		w.must(w.AwaitSucceed(t.Context(), request))
	})
}

func TestAHangingAgentIsNamed(t *testing.T) {
	node, _ := faultyAgents(hang)
	w := newWorld(t, node, "--action-timeout=300ms")
	set := w.readySet("db", 1)
	hung := w.request(set, "hz", "666")
	w.awaitReason(set, &set.Status.Conditions, api.ReasonActionFailed, "did not answer within 300ms")
	w.reconfigure(set, "hz", "20")
	w.awaitReason(hung, &hung.Status.Conditions, api.ReasonSuperseded, `"hz"`)
}

func TestAHangingAgentBlocksNoOtherSet(t *testing.T) {
	hanging := make(chan struct{})
	node, _ := faultyAgents(func(w http.ResponseWriter, r *http.Request) {
		close(hanging)
		hang(w, r)
	})
	w := newWorld(t, node, "--action-timeout=1h")
	stuck, other := w.readySet("stuck", 1), w.readySet("other", 1)
	w.request(stuck, "hz", "666")
	<-hanging
	w.reconfigure(other, "hz", "20")
}

func TestAMalformedHashIsNamed(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{})
		set, other := w.readySet("db", 1, way), w.readySet("other", 1)
		annotate := func(value string) {
			patch := `{"metadata":{"annotations":{"` + api.ConfigHashAnnotation + `":` + value + `}}}`
			w.must(w.Client.Patch(t.Context(), &corev1.Pod{ObjectMeta: w.Meta("db-0")}, client.RawPatch(types.MergePatchType, []byte(patch))))
		}
		annotate(`"{oops"`)
		w.awaitReason(set, &set.Status.Conditions, api.ReasonMalformedConfigHash, "of Pod db-0")
		w.reconfigure(other, "hz", "20")
		annotate("null") // as the message advises
		w.must(w.AwaitReady(t.Context(), set))
	})
}

func TestBadRequestsAreNamed(t *testing.T) {
	w := newWorld(t, kubelet.Options{})
	set := w.NewSet("db", 1)
	set.Spec.Definition = "later"
	early := w.request(set, "hz", "20")
	w.awaitReason(early, &early.Status.Conditions, api.ReasonSetNotFound, `"db"`)
	w.must(w.Client.Create(t.Context(), set))
	w.awaitReason(early, &early.Status.Conditions, api.ReasonDefinitionNotFound, `"later"`)
	w.must(w.Client.Create(t.Context(), &api.ComponentDefinition{ObjectMeta: w.Meta("later"), Spec: api.ComponentDefinitionSpec{
		Parameters: []api.Parameter{{Config: "server", Name: "hz"}},
	}}))
	w.must(w.AwaitSucceed(t.Context(), early))
	w.must(w.AwaitReady(t.Context(), set))
	generation := set.Generation

	typo := w.request(set, "hertz", "1")
	w.awaitReason(typo, &typo.Status.Conditions, api.ReasonUnknownParameter, `no parameter "hertz"; it has ["hz"]`)
	equal(t, "phase", typo.Status.Phase, api.Failed)
	config := &api.OpsRequest{ObjectMeta: w.Meta("config"), Spec: api.OpsRequestSpec{InstanceSet: "db", Config: "client", Parameters: map[string]string{"hz": "1"}}}
	w.must(w.Client.Create(t.Context(), config))
	w.awaitReason(config, &config.Status.Conditions, api.ReasonUnknownConfig, `"client"`)

	w.reconfigure(set, "hz", "20") // changes nothing, and still ends
	equal(t, "the set's generation", set.Generation, generation)
	if err := w.Edit(t.Context(), set, func(spec *api.InstanceSetSpec) { spec.Configs[0].Generation = 1 }); !apierrors.IsInvalid(err) {
		t.Errorf("a config with both a hash and a generation: got %v", err)
	}
}

func TestRefusalsAreNamed(t *testing.T) {
	bothWays(t, func(t *testing.T, way func(*api.InstanceSetSpec)) {
		w := newWorld(t, kubelet.Options{})
		set := w.readySet("db", 2, way, func(spec *api.InstanceSetSpec) { spec.PodUpdatePolicy = api.StrictInPlace })
		uids := w.uids(set)
		request := w.request(set, "databases", "32")
		w.awaitReason(set, &set.Status.Conditions, api.ReasonRecreateRefused, "podUpdatePolicy=StrictInPlace forbids recreating Pod db-1 for: config server")
		w.must(w.Await(t.Context(), set, func() bool {
			var events eventsv1.EventList
			w.must(w.Client.List(t.Context(), &events, client.InNamespace(w.Namespace), client.MatchingFields{"reason": api.ReasonRecreateRefused, "regarding.name": "db"}))
			return len(events.Items) > 0
		}))
		equal(t, "Pods", w.uids(set), uids)
		w.rollOut(set, func(spec *api.InstanceSetSpec) { spec.PodUpdatePolicy = api.PreferInPlace })
		w.must(w.AwaitSucceed(t.Context(), request))

		// The server refuses a resize that changes the Pod's quality of service.
		w.must(w.Edit(t.Context(), set, func(spec *api.InstanceSetSpec) {
			spec.Template.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		}))
		w.awaitReason(set, &set.Status.Conditions, api.ReasonWriteFailed, "QOS")
	})
}
