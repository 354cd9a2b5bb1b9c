package operator_test

import (
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func TestAcceptanceGate(t *testing.T) {
	programs.Find(t, "redis-server")
	programs.Find(t, "nutcracker")
	w := newWorld(t, kubelet.Options{Redis: true, Roles: true, Proxy: true})
	programs.Start(t, w.operator())
	set := w.readySet(2)
	proxy := w.Kubelet.ProxyAddress(set.Name)
	host, port, err := net.SplitHostPort(proxy)
	w.must(err)
	through := func(want string, command ...string) {
		t.Helper()
		cli := exec.Command(programs.Find(t, "redis-cli"), append([]string{"-h", host, "-p", port}, command...)...)
		if got := strings.TrimSpace(programs.Output(t, cli)); got != want {
			t.Errorf("%v through the proxy gave %q, want %q", command, got, want)
		}
	}
	through("OK", "SET", "kept", "from the start")
	first := w.readBack(map[string]string{"hz": "10", "databases": "16"})

	parameters := map[string]string{"maxmemory-policy": "allkeys-lru", "hz": "50"}
	w.must(w.AwaitSucceed(t.Context(), w.request(parameters)))
	if uids := w.readBack(parameters); len(uids) != 2 || !slices.Equal(uids, first) {
		t.Errorf("a dynamic change took the Pods from %v to %v", first, uids)
	}

	w.must(w.AwaitSucceed(t.Context(), w.request(map[string]string{"databases": "32"})))
	w.must(w.AwaitReady(t.Context(), set))
	parameters["databases"] = "32"
	if uids := w.readBack(parameters); len(uids) != 2 || uids[0] == first[0] || uids[1] == first[1] {
		t.Errorf("a static change took the Pods from %v to %v", first, uids)
	}
	through("from the start", "GET", "kept")
	through("OK", "SET", "new", "after the restart")
	through("after the restart", "GET", "new")

	w.must(w.Client.Delete(t.Context(), set))
	w.must(w.AwaitGone(t.Context(), set))
	for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.ConfigMapList{}} {
		w.must(w.Client.List(t.Context(), list, client.InNamespace(w.Namespace)))
		if meta.LenList(list) > 0 {
			t.Errorf("deletion left %v", list)
		}
	}
	if address := w.Kubelet.ProxyAddress(set.Name); address != "" {
		t.Errorf("deletion left the proxy at %s", address)
	}
}

func TestAValueThatRedisRefusesIsNamed(t *testing.T) {
	programs.Find(t, "redis-server")
	w := newWorld(t, kubelet.Options{Redis: true, Roles: true})
	programs.Start(t, w.operator())
	w.readySet(2)
	request := w.request(map[string]string{"maxmemory-policy": "whatever"})
	w.must(w.Await(t.Context(), request, func() bool {
		complete := meta.FindStatusCondition(request.Status.Conditions, api.Complete)
		return complete != nil && complete.Reason == api.ReasonActionFailed && strings.Contains(complete.Message, "maxmemory-policy")
	}))
	w.readBack(map[string]string{"maxmemory-policy": "noeviction"})

	corrected := map[string]string{"maxmemory-policy": "allkeys-lru"}
	w.must(w.AwaitSucceed(t.Context(), w.request(corrected)))
	w.readBack(corrected)
}
