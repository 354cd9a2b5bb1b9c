package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

var errNotFound = errors.New("not found")

// api is Jaeger's /api/v3.
type api struct {
	base   *url.URL
	token  string
	client *http.Client
}

func newAPI(base *url.URL, opts Options) (*api, error) {
	config, err := opts.TLS()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	return &api{base: base, token: opts.Token, client: &http.Client{Transport: transport, Timeout: 2 * time.Minute}}, nil
}

// TLS returns a configuration that trusts CAFile beside the system's authorities, or nil without one.
func (o Options) TLS() (*tls.Config, error) {
	if o.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", o.CAFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func (a *api) get(ctx context.Context, path string, params url.Values) (io.ReadCloser, error) {
	u := a.base.JoinPath("api/v3", path)
	u.RawQuery = params.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := a.client.Do(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w; name its authority with --ca-file", errors.Unwrap(err))
	}
	if err != nil {
		return nil, errors.Unwrap(err) // The wrapper only repeats the URL.
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, errNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%s; give a bearer token that it accepts, with --token-file or RTRACE_TOKEN", response.Status)
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
	return nil, fmt.Errorf("%s: %q", response.Status, text)
}
