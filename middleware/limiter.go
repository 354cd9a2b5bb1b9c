package middleware

import (
	"context"
	"net/url"
	"sync/atomic"
	"time"

	clientmetrics "k8s.io/client-go/tools/metrics"

	"github.com/reconciletrace/reconciletrace/internal/recorder"
)

// client-go tells of a clientset's wait for its rate limiter only through this global, which cannot be
// set without a race once a client runs. The hook passes everything on, and does no more until tracing is on.
func init() { clientmetrics.RateLimiterLatency = limiterWaits{clientmetrics.RateLimiterLatency} }

// latestRecorder finds the reconcile behind a call that was made without its context.
var latestRecorder atomic.Pointer[recorder.Recorder]

type limiterWaits struct{ next clientmetrics.LatencyMetric }

func (l limiterWaits) Observe(ctx context.Context, verb string, u url.URL, wait time.Duration) {
	l.next.Observe(ctx, verb, u, wait)
	if wait >= minThrottle && exchangeFrom(ctx) == nil {
		recorder.ReconcileFrom(latestRecorder.Load().Scope(ctx)).Throttled(wait)
	}
}
