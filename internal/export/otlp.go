package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/protobuf/proto"

	"github.com/reconciletrace/reconciletrace/internal/redact"
)

const (
	protocolGRPC  = "grpc"
	protocolProto = "http/protobuf"
	protocolJSON  = "http/json"

	// otlpBatch is well under the 4 MiB that a gRPC server accepts.
	otlpBatch = 512 << 10
)

// otlp is a sink that sends to a collector.
type otlp struct {
	client   otlptrace.Client
	protocol string
	// address is the endpoint as messages show it.
	address  string
	resource []attribute.KeyValue
	message  []byte
}

// dialOTLP prepares a client and waits for no connection. An empty endpoint means the environment's.
func dialOTLP(ctx context.Context, endpoint string, resource []attribute.KeyValue) (*otlp, error) {
	protocol, inEnvironment := otlpSetting("PROTOCOL"), ""
	switch {
	case endpoint != "":
	case otlpSetting("ENDPOINT") != "":
		inEnvironment = otlpSetting("ENDPOINT")
	case protocol == protocolGRPC:
		endpoint = "http://localhost:4317"
	default:
		endpoint = "http://localhost:4318"
	}
	u, err := ParseEndpoint(cmp.Or(endpoint, inEnvironment))
	if err != nil {
		return nil, err
	}
	if protocol == "" && u.Port() == "4317" {
		protocol = protocolGRPC
	}
	sink := &otlp{protocol: cmp.Or(protocol, protocolProto), address: redact.URL(u.String()), resource: resource}
	if endpoint == "" {
		u = nil // The clients read it themselves, by the specification's rules for paths.
	}
	if sink.client, err = newClient(sink.protocol, u); err != nil {
		return nil, err
	}
	return sink, sink.client.Start(ctx)
}

func otlpSetting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

func newClient(protocol string, endpoint *url.URL) (otlptrace.Client, error) {
	// The defaults wait 5 s before a first retry and up to two minutes before a new connection,
	// which would lose spans after the collector is back.
	retry := otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: 200 * time.Millisecond, MaxInterval: 2 * time.Second, MaxElapsedTime: 10 * time.Second}
	switch protocol {
	case protocolGRPC:
		reconnect := backoff.DefaultConfig
		reconnect.BaseDelay, reconnect.MaxDelay = retry.InitialInterval, retry.MaxInterval
		options := []otlptracegrpc.Option{
			otlptracegrpc.WithRetry(retry),
			otlptracegrpc.WithDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: retry.MaxElapsedTime})),
		}
		if endpoint != nil {
			options = append(options, otlptracegrpc.WithEndpointURL(endpoint.String()))
		}
		return otlptracegrpc.NewClient(options...), nil
	case protocolProto, protocolJSON:
		options := []otlptracehttp.Option{otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retry))}
		if endpoint != nil {
			options = append(options, otlptracehttp.WithEndpointURL(WithDefaultPath(endpoint, TracesPath)))
		}
		return otlptracehttp.NewClient(options...), nil
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use %s, %s or %s", protocol, protocolGRPC, protocolProto, protocolJSON)
}

func (o *otlp) encode(buf []byte, s *Span) []byte { return appendProto(buf, s) }

func (o *otlp) batchBytes() int { return otlpBatch }

func (o *otlp) send(ctx context.Context, scope Scope, spans []byte) error {
	o.message = appendResourceSpans(o.message[:0], o.resource, scope, spans)
	batch := &tracepb.ResourceSpans{}
	if o.protocol != protocolJSON {
		// A message's unknown fields go on the wire as they are.
		batch.ProtoReflect().SetUnknown(o.message)
	} else if err := proto.Unmarshal(o.message, batch); err != nil {
		return err
	}
	if err := o.client.UploadTraces(ctx, []*tracepb.ResourceSpans{batch}); err != nil {
		return errors.New(redact.Filter{}.Text(err.Error())) // It quotes the URL, and whatever the receiver said.
	}
	return nil
}

func (o *otlp) close(ctx context.Context) error { return o.client.Stop(ctx) }
