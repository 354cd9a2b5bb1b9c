package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// upstream is the way to the API server, with the user's credentials.
type upstream struct {
	url *url.URL
	// An upgrade, as for exec and port-forward, exists only in HTTP/1.1.
	plain, upgrade http.RoundTripper
}

func newUpstream(cluster *rest.Config) (*upstream, error) {
	config := rest.CopyConfig(cluster)
	config.DisableCompression = true // The client's own Accept-Encoding decides.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	u := &upstream{url: server}
	if u.plain, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	config.NextProtos = []string{"http/1.1"}
	u.upgrade, err = rest.TransportFor(config)
	return u, err
}

func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return u.upgrade.RoundTrip(r)
	}
	return u.plain.RoundTrip(r)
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
	response, err := u.plain.RoundTrip(request)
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
