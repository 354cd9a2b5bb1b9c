package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// upstream is the way to the API server, with the user's credentials.
type upstream struct {
	url *url.URL
	// shared is client-go's usual transport, which prefers HTTP/2. single speaks HTTP/1.1.
	shared, single http.RoundTripper
	inFlight       atomic.Int64
}

// idleConnections is how many connections client-go's transport keeps for reuse.
const idleConnections = 25

func newUpstream(cluster *rest.Config) (*upstream, error) {
	config := rest.CopyConfig(cluster)
	config.DisableCompression = true // The client's own Accept-Encoding decides.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	u := &upstream{url: server}
	if u.shared, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	config.NextProtos = []string{"http/1.1"}
	u.single, err = rest.TransportFor(config)
	return u, err
}

// RoundTrip uses HTTP/1.1 for an upgrade, which exists only there, and for a write, which costs less
// there while connections are at hand. A watch needs HTTP/2, whose pings notice a dead connection.
func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	busy := u.inFlight.Add(1) > idleConnections
	defer u.inFlight.Add(-1)
	if r.Header.Get("Upgrade") != "" || r.Method != http.MethodGet && !busy {
		return u.single.RoundTrip(r)
	}
	return u.shared.RoundTrip(r)
}

// discoverKind returns a function that asks the server, at most once a minute for each resource.
func (u *upstream) discoverKind(ctx context.Context) func(kschema.GroupVersionResource) string {
	asked, _ := lru.New[kschema.GroupVersionResource, time.Time](1024) // It fails only for a size below one.
	return func(resource kschema.GroupVersionResource) string {
		if at, ok := asked.Get(resource); ok && time.Since(at) < time.Minute {
			return ""
		}
		kind := u.kindOf(ctx, resource)
		if kind == "" {
			asked.Add(resource, time.Now())
		}
		return kind
	}
}

func (u *upstream) kindOf(ctx context.Context, resource kschema.GroupVersionResource) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.url.JoinPath("apis", resource.Group, resource.Version).String(), nil)
	if err != nil {
		return ""
	}
	response, err := u.shared.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	var list metav1.APIResourceList
	_ = json.NewDecoder(response.Body).Decode(&list) // A refusal lists nothing.
	for _, served := range list.APIResources {
		if served.Name == resource.Resource {
			return served.Kind
		}
	}
	return ""
}
