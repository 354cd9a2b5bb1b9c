package diagnose_test

import (
	"context"
	"io"
	"net/http"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// laggingWatches makes a cache as stale as a busy cluster does, for as long as a scenario needs.
type laggingWatches struct {
	http.RoundTripper
	lab *lab
}

func (w laggingWatches) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.RoundTripper.RoundTrip(req)
	if err == nil && req.URL.Query().Has("watch") {
		w.lab.watches.Store(resp, resp.Body)
		resp.Body = laggingBody{resp.Body, req, w.lab}
	}
	return resp, err
}

// breakWatches does what a server's timeout does.
func (l *lab) breakWatches() {
	for resp, body := range l.watches.Range {
		l.watches.Delete(resp)
		_ = body.(io.Closer).Close()
	}
}

type laggingBody struct {
	io.ReadCloser
	req *http.Request
	lab *lab
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_ = wait.PollUntilContextCancel(b.req.Context(), 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return b.lab.lagging.Load() != path.Base(b.req.URL.Path), nil
	})
	return n, err
}
