package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/credentials"

	"github.com/reconciletrace/reconciletrace/internal/export"
)

// Protocols are OTLP over HTTP, OTLP over gRPC, and the Thrift of a Jaeger older than 1.35.
var Protocols = []string{"http", "grpc", "thrift"}

const (
	thriftPath = "/api/traces"
	timeout    = time.Minute
)

// receiver is where batches go.
type receiver struct {
	address string
	send    func(context.Context, []*tracepb.ResourceSpans) error
	close   func()
}

func protocolOf(u *url.URL) string {
	switch {
	case u.Port() == "4317":
		return "grpc"
	case u.Port() == "14268" || strings.HasSuffix(u.Path, thriftPath):
		return "thrift"
	}
	return "http"
}

func dial(ctx context.Context, opts Options) (receiver, error) {
	u, err := export.ParseEndpoint(opts.To)
	if err != nil {
		return receiver{}, err
	}
	config, err := opts.Source.TLS()
	if err != nil {
		return receiver{}, err
	}
	if opts.Protocol == "" {
		opts.Protocol = protocolOf(u)
	}
	headers := map[string]string{}
	if opts.Source.Token != "" {
		headers["authorization"] = "Bearer " + opts.Source.Token
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	web := &http.Client{
		Transport: intake{transport, headers}, Timeout: timeout,
		// A redirect would turn the POST into a GET that succeeds, and take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Long enough for a busy receiver, short enough for a person who mistyped the port.
	retry := otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 200 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: 4 * time.Second}

	var client otlptrace.Client
	switch opts.Protocol {
	case "thrift":
		address := export.WithDefaultPath(u, thriftPath)
		return receiver{address, func(ctx context.Context, batch []*tracepb.ResourceSpans) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = postThrift(ctx, web, address, batch[i])
			}
			return err
		}, transport.CloseIdleConnections}, nil
	case "http":
		client = otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(export.WithDefaultPath(u, export.TracesPath)),
			otlptracehttp.WithHTTPClient(web), otlptracehttp.WithRetry(retry))
	case "grpc":
		options := []otlptracegrpc.Option{otlptracegrpc.WithEndpointURL(u.String()), otlptracegrpc.WithTimeout(timeout), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry))}
		if len(headers) > 0 {
			options = append(options, otlptracegrpc.WithHeaders(headers))
		}
		if u.Scheme == "https" {
			options = append(options, otlptracegrpc.WithTLSCredentials(credentials.NewTLS(config)))
		}
		client = otlptracegrpc.NewClient(options...)
	default:
		return receiver{}, fmt.Errorf("unknown protocol %q; use one of %s", opts.Protocol, strings.Join(Protocols, ", "))
	}
	return receiver{u.String(), client.UploadTraces, func() {
		_ = client.Stop(ctx) // Every batch has had its answer.
		transport.CloseIdleConnections()
	}}, client.Start(ctx)
}

// intake adds headers to a request, and refuses a web page for an answer: Jaeger's UI says 200 to anything.
type intake struct {
	http.RoundTripper
	headers map[string]string
}

func (i intake) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range i.headers {
		request.Header.Set(name, value)
	}
	response, err := i.RoundTripper.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return nil, errors.Join(errWebPage, response.Body.Close())
	}
	return response, err
}

var errWebPage = errors.New("it answers with a web page; Jaeger takes spans on port 4318, or on 14268 before version 1.35")
