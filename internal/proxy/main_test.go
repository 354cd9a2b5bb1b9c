package proxy

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
	"github.com/reconciletrace/reconciletrace/model"
)

const widgets = `
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              size: {type: integer}
              mode: {type: string, enum: [fast]}
              releases: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

var cluster *localcluster.Cluster

func TestMain(m *testing.M) {
	var crd apiextensionsv1.CustomResourceDefinition
	err := yaml.Unmarshal([]byte(widgets), &crd)
	if err == nil {
		cluster, err = localcluster.Start(context.Background(), localcluster.Options{CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd}})
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type recorded struct {
	*model.Recording
	counts Counts
}

// record starts a session, and gives the configuration that leads through it. Tests plant MARK in
// every value that must not be recorded.
func record(t *testing.T, upstream *rest.Config) (via *rest.Config, stop func() recorded) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan string, 1), make(chan error, 1)
	session := Session{Cluster: upstream, File: filepath.Join(t.TempDir(), "out.jsonl"), Ready: func(path string) { ready <- path }}
	var result recorded
	go func() {
		var err error
		_, result.counts, err = session.Run(ctx)
		close(ready)
		done <- err
	}()
	stop = sync.OnceValue(func() recorded {
		cancel()
		check(t, <-done)
		text, err := os.ReadFile(session.File)
		check(t, err)
		for _, secret := range []string{"MARK", "TUFSS", "the-users-own", via.BearerToken} {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("the recording holds %q:\n%s", secret, text)
			}
		}
		result.Recording, err = collector.Read(bytes.NewReader(text))
		check(t, err)
		return result
	})
	via, err := clientcmd.BuildConfigFromFlags("", <-ready)
	check(t, err)
	via.UserAgent, via.QPS = "operator", -1
	t.Cleanup(func() { stop() })
	return via, stop
}

// expectWrites compares each write's name, outcome and intended paths, and returns the writes.
func (r recorded) expectWrites(t *testing.T, want ...string) (writes []*model.Call) {
	t.Helper()
	var got []string
	for _, call := range r.Calls {
		if call.IsWrite() {
			line := []string{call.SpanName(), string(call.Outcome)}
			for _, change := range call.Intent {
				line = append(line, fmt.Sprint(change.Op, ":", change.Path))
			}
			got, writes = append(got, strings.Join(line, " ")), append(writes, call)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("writes (-want +got):\n%s", diff)
	}
	return writes
}
