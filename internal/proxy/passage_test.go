package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// standIn is an HTTP/2 server, for what an API server cannot be made to do without a node.
func standIn(t *testing.T, handle http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(handle)
	server.TLS, server.EnableHTTP2 = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}, true
	server.StartTLS()
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL + "/prefix", BearerToken: "the-users-own", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

// answer is a response that is closed when the test ends.
type answer struct{ *http.Response }

func send(t *testing.T, config *rest.Config, method, target, body string, header http.Header) answer {
	t.Helper()
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	if header.Get("Upgrade") != "" {
		config.NextProtos = []string{"http/1.1"}
	}
	transport, err := rest.TransportFor(config)
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, config.Host+target, strings.NewReader(body))
	check(t, err)
	request.Header = header
	response, err := transport.RoundTrip(request)
	check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return answer{response}
}

func TestBytesPassUnchanged(t *testing.T) {
	t.Parallel()
	const target = "/api/v1/namespaces/n/pods/a%3Ab?x=1;y=%zz"
	via, stop := record(t, standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/prefix"+target || r.Header.Get("Authorization") != "Bearer the-users-own" ||
			r.Header.Get("Accept-Encoding") != "" || r.UserAgent() != "mine" {
			t.Errorf("the server got %s with %v", r.RequestURI, r.Header)
		}
		w.Header()["Warning"] = []string{`299 - "one"`, `299 - "two"`}
		w.Header().Set("Content-Type", "application/cbor")
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.Copy(w, r.Body)
	}))
	response := send(t, via, http.MethodPut, target, "\xd9\xd9\xf7", http.Header{"User-Agent": {"mine"}})
	body, err := io.ReadAll(response.Body)
	if err != nil || string(body) != "\xd9\xd9\xf7" || response.StatusCode != http.StatusAccepted || len(response.Header["Warning"]) != 2 {
		t.Errorf("the client got %s %v %q, %v", response.Status, response.Header, body, err)
	}
	if got := stop(); got.counts.Undecoded != 1 || got.counts.Writes != 1 {
		t.Errorf("counted %+v", got.counts)
	}
}

func TestUpgradesAndStreamsPassAsTheyCome(t *testing.T) {
	t.Parallel()
	via, stop := record(t, standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			_, _ = io.WriteString(w, "half an event\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
	}))
	for target, protocol := range map[string]string{"/pods/p/exec": "SPDY/3.1", "/pods/p/portforward": "websocket", "/pods/p/log?follow=1": "", "/pods?watch=1": ""} {
		header, want := http.Header{}, "half an event\n"
		if protocol != "" {
			header, want = http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}}, "echo\n"
		}
		response := send(t, via, http.MethodGet, "/api/v1/namespaces/n"+target, "", header)
		if conn, ok := response.Body.(io.Writer); ok {
			_, _ = io.WriteString(conn, want)
		}
		if got, err := bufio.NewReader(response.Body).ReadString('\n'); got != want {
			t.Errorf("%s: %s, %q, %v", target, response.Status, got, err)
		}
	}
	stop() // It must not wait for the connections that are still open.
}

func TestOnlyTheTokenIsServed(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	via, _ := record(t, standIn(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	if !strings.HasPrefix(via.Host, "https://127.0.0.1:") {
		t.Errorf("it listens at %s", via.Host)
	}
	for _, token := range []string{"", "the-users-own", via.BearerToken + "x"} {
		stranger := rest.CopyConfig(via)
		stranger.BearerToken = token
		if response := send(t, stranger, http.MethodGet, "/version", "", http.Header{}); response.StatusCode != http.StatusUnauthorized || reached.Load() {
			t.Errorf("token %q got %s", token, response.Status)
		}
	}
}

func TestAClusterThatIsDownIsNamed(t *testing.T) {
	t.Parallel()
	cluster := standIn(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	via, stop := record(t, cluster)
	response := send(t, via, http.MethodDelete, "/api/v1/namespaces/n/pods/p", "", http.Header{})
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusBadGateway || !bytes.Contains(body, []byte("cannot reach "+cluster.Host)) {
		t.Errorf("got %s %s", response.Status, body)
	}
	stop().expectWrites(t, "delete Pod unknown")
}
