package operator_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/internal/demo/kubelet"
)

// The kill comes at the worst moment: an agent has done its work, and the operator has not recorded it.
func TestAKilledOperatorFinishesItsRollout(t *testing.T) {
	t.Parallel()
	programs.Find(t, "redis-server")
	for name, parameters := range map[string]map[string]string{"in place": {"hz": "50"}, "recreating": {"databases": "32"}} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			midway := make(chan struct{})
			w := newWorld(t, kubelet.Options{Redis: true, Roles: true, WrapAgent: func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					next.ServeHTTP(w, r)
					if calls.Add(1) == 2 {
						close(midway)
						<-r.Context().Done()
					}
				})
			}})
			first := w.operator("--action-timeout=1h")
			reap := programs.Start(t, first)
			set := w.readySet(3)
			request := w.request(parameters)
			<-midway
			w.must(first.Process.Kill())
			reap()

			programs.Start(t, w.operator())
			w.must(w.AwaitSucceed(t.Context(), request))
			w.must(w.AwaitReady(t.Context(), set))
			w.readBack(parameters)
			if got := w.Kubelet.Calls(); len(got) != 4 || !cmp.Equal(got[1], got[2]) {
				t.Errorf("want a call for each Pod and the interrupted one again, got %v", got)
			}
		})
	}
}
