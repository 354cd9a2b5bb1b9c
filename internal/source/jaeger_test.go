package source

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The search itself is tested on real Jaegers, in e2e/jaeger. These are what stands in front of one.

func TestATokenAndAPrivateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/jaeger/api/v3/services":
			fmt.Fprint(w, `{"services":["jaeger","op"]}`)
		case r.URL.Path == "/jaeger/api/v3/traces" && r.FormValue("query.service_name") == "op":
			fmt.Fprint(w, `{"result":`+otlpLine+`}`)
		}
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	url := server.URL + "/jaeger/"
	for want, opts := range map[string]Options{"--ca-file": {Token: "s3cret"}, "--token-file": {CAFile: ca}} {
		if _, _, err := read(t, opts, url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word of %s", err, want)
		}
	}
	if spans, _, err := read(t, Options{Token: "s3cret", CAFile: ca}, url); len(spans) != 1 {
		t.Errorf("got %v, %v", spans, err)
	}
}

func TestABadAnswerIsNeverTakenForAWholeOne(t *testing.T) {
	for want, answers := range map[string][2]string{
		"address of Jaeger's UI": {"<html>", ""},
		`["a" "b"]`:              {`{"services":["b","a"]}`, ""},
		"cut short":              {`{"services":["op"]}`, otlpLine + "\n" + otlpLine[:99]},
		"storage is down":        {`{"services":["op"]}`, otlpLine + "\n" + `{"error":{"message":"storage is down"}}`},
		"--since":                {`{"services":["op"]}`, `{"result":{"resourceSpans":[]}}`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/services") {
				fmt.Fprint(w, answers[0])
			} else {
				fmt.Fprint(w, answers[1])
			}
		}))
		_, _, err := read(t, Options{}, strings.Replace(server.URL, "//", "//me:hunter2@", 1))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}

func TestWhatAURLAsksFor(t *testing.T) {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for url, want := range map[string]string{
		"http://j":                                 "http://j  flag 01-02T11:00 01-02T12:01",
		"http://j/?service=a&since=2d&until=1h":    "http://j  a 12-31T12:00 01-02T11:00",
		"http://j?until=2027-01-02T10:00:00+01:00": "http://j  flag 01-02T08:00 01-02T09:00",
		"http://j/ui/search?start=1798876800000000&end=1798880400000000": "http://j/ui  flag 01-02T08:00 01-02T09:00",
		"http://j/trace/4bf9?uiFind=x":                                   "http://j 4bf9 flag 01-02T11:00 01-02T12:01",
		"http://j?since=yesterday":                                       `since: "yesterday" is neither`,
		"http://j?since=1h&until=2h":                                     "the window is empty",
	} {
		q, err := parseQuery(url, Options{Service: "flag"}, now)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintln(q.base, q.traceID, q.service, stamp(q.since)[5:16], stamp(q.until)[5:16])
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}
