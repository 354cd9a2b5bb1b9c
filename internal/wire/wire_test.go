package wire

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconciletrace/reconciletrace/internal/diff"
)

const (
	asJSON     = runtime.ContentTypeJSON
	asProtobuf = runtime.ContentTypeProtobuf
)

func TestParse(t *testing.T) {
	for request, want := range map[string]string{
		"GET /api/v1/namespaces/n/pods/p":                     "get /v1 pods n/p ",
		"GET /api/v1/pods?watch=false":                        "list /v1 pods / ",
		"GET /api/v1/pods?watch=True":                         "watch /v1 pods / ",
		"GET /api/v1/watch/namespaces/n/pods":                 "watch /v1 pods n/ ",
		"PUT /api/v1/namespaces/n/finalize":                   "update /v1 namespaces /n finalize",
		"DELETE /api/v1/namespaces/n":                         "delete /v1 namespaces /n ",
		"DELETE /api/v1/namespaces/n/pods":                    "deletecollection /v1 pods n/ ",
		"POST /api/v1/namespaces/n/pods/p/eviction":           "create /v1 pods n/p eviction",
		"PATCH /k8s/clusters/c/apis/a.io/v1beta1/xs/x/status": "patch a.io/v1beta1 xs /x status",
		"GET /api/v1/namespaces/n/pods/p/log":                 "",
		"GET /api/v1/nodes/n/proxy/metrics":                   "",
		"GET /apis/apps/v1":                                   "",
		"GET /openapi/v3/apis/apps/v1":                        "",
		"GET /version":                                        "",
	} {
		method, target, _ := strings.Cut(request, " ")
		got := ""
		if r, ok := Parse(httptest.NewRequestWithContext(t.Context(), method, target, nil)); ok {
			got = fmt.Sprintf("%s %s/%s %s %s %s", r.Verb, r.Resource.Group, r.Resource.Version, r.Resource.Resource, r.Key, r.Subresource)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestClient(t *testing.T) {
	for agent, want := range map[string]string{
		"manager/v1.34.3 (linux/amd64) kubernetes/df11db1/deployment-controller": "deployment-controller",
		"operator/v0.0.0 (linux/amd64) kubernetes/$Format":                       "operator",
		"OpenAPI-Generator/31.0.0/python":                                        "OpenAPI-Generator",
		"":                                                                       "client",
	} {
		if got := (&Request{userAgent: agent}).Client(); got != want {
			t.Errorf("%q: got %q", agent, got)
		}
	}
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: "n", UID: "u", ResourceVersion: "7", Generation: 2,
			OwnerReferences: []metav1.OwnerReference{{Name: "owner"}},
			ManagedFields:   []metav1.ManagedFieldsEntry{{Manager: "m", Subresource: "status", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{}}`)}}},
		},
		Spec: corev1.PodSpec{Priority: new(int32(3)), Containers: []corev1.Container{{Name: "c", TTY: true, Args: []string{"é\n"}}}},
	}
}

func encode(t testing.TB, media string, obj runtime.Object) []byte {
	t.Helper()
	data, err := json.Marshal(obj)
	if media == asProtobuf {
		data, err = runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), obj)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func podList(t testing.TB, media string) []byte {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{*pod("a"), *pod("b")}}
	list.Items[0].TypeMeta = metav1.TypeMeta{}
	return encode(t, media, list)
}

func podEvents(t testing.TB, media string) (body []byte) {
	bookmark := &corev1.Pod{TypeMeta: pod("").TypeMeta}
	expired := &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: "Failure", Code: 410}
	for _, e := range []watch.Event{{Type: watch.Added, Object: pod("a")}, {Type: watch.Bookmark, Object: bookmark}, {Type: watch.Deleted, Object: pod("b")}, {Type: watch.Error, Object: expired}} {
		event := &metav1.WatchEvent{Type: string(e.Type), Object: runtime.RawExtension{Raw: encode(t, media, e.Object)}}
		if media == asJSON {
			body = append(append(body, encode(t, media, event)...), '\n')
			continue
		}
		frame, err := event.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(frame))), frame...)
	}
	return body
}

func zipped(t testing.TB, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if _, err := zipper.Write(data); errors.Join(err, zipper.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// answer is a server with one answer.
type answer struct {
	media, encoding string
	body            io.Reader
}

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {a.media + ";stream=watch"}, "Content-Encoding": {a.encoding}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(a.body), ContentLength: -1}, nil
}

type tapped struct {
	exchange *Exchange
	saw      []*Object
	passed   []byte
	err      error
}

func get(t *testing.T, target string, server answer) (result tapped) {
	t.Helper()
	tap := &Tap{
		Kinds:    &Kinds{},
		Saw:      func(obj *Object, _ watch.EventType) { result.saw = append(result.saw, obj) },
		Answered: func(x *Exchange) { result.exchange = x },
	}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	req, _ := Parse(r)
	x, r := tap.Begin(req, r)
	response, err := x.RoundTrip(server, r)
	if err != nil {
		t.Fatal(err)
	}
	result.passed, result.err = io.ReadAll(response.Body)
	if err := response.Body.Close(); err != nil || result.exchange == nil {
		t.Fatalf("the exchange did not end: %v", err)
	}
	if x.Got != nil {
		result.saw = append(result.saw, x.Got)
	}
	return result
}

func TestEveryEncoding(t *testing.T) {
	differ, err := diff.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, media := range []string{asJSON, asProtobuf} {
		for target, plain := range map[string][]byte{
			"/api/v1/pods": podList(t, media), "/api/v1/pods?watch=1": podEvents(t, media), "/api/v1/namespaces/n/pods/b": encode(t, media, pod("b")),
		} {
			for encoding, body := range map[string][]byte{"": plain, "gzip": zipped(t, plain)} {
				for _, pieces := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
					got := get(t, target, answer{media, encoding, pieces(bytes.NewReader(body))})
					want := []*corev1.Pod{pod("a"), pod("b")}
					if strings.HasSuffix(target, "/b") {
						want = want[1:]
					}
					if !bytes.Equal(got.passed, body) || got.exchange.Undecoded != nil || len(got.saw) != len(want) {
						t.Fatalf("%s %s %s: saw %d objects, undecoded: %v", media, encoding, target, len(got.saw), got.exchange.Undecoded)
					}
					for i, obj := range got.saw {
						identity := want[i].ObjectMeta
						identity.ManagedFields = nil
						differences := cmp.Diff(identity, obj.ObjectMeta) + cmp.Diff(want[i].ManagedFields, obj.GetManagedFields())
						if changes := differ.Objects("Pod", want[i], obj); differences != "" || changes != nil || obj.Kind != "Pod" {
							t.Errorf("%s %s %s: kind %q, %v\n%s", media, encoding, target, obj.Kind, changes, differences)
						}
					}
				}
			}
		}
	}
}

func TestWhatCannotBeDecodedPasses(t *testing.T) {
	huge := slices.Concat([]byte(`{"items":[{"a":"`), bytes.Repeat([]byte("x"), maxObject+2*streamBuffer), []byte(`"}]}`))
	for name, tt := range map[string]struct {
		target, media, encoding string
		body                    []byte
	}{
		"CBOR":             {"/api/v1/pods", "application/cbor", "", []byte("\xd9\xd9\xf7")},
		"brotli":           {"/api/v1/pods/p", asJSON, "br", []byte("?")},
		"malformed":        {"/api/v1/pods?watch=1", asJSON, "", []byte("{]")},
		"cut short":        {"/api/v1/pods", asProtobuf, "", podList(t, asProtobuf)[:60]},
		"nested too deep":  {"/api/v1/pods", asJSON, "", slices.Concat([]byte(`{"items":[{"a":`), bytes.Repeat([]byte("["), 1<<20))},
		"huge frame":       {"/api/v1/pods?watch=1", asProtobuf, "", []byte("\xff\xff\xff\xffmore")},
		"huge object":      {"/api/v1/pods/p", asJSON, "", huge},
		"inflates to huge": {"/api/v1/pods", asJSON, "gzip", zipped(t, huge)},
	} {
		got := get(t, tt.target, answer{tt.media, tt.encoding, bytes.NewReader(tt.body)})
		if !bytes.Equal(got.passed, tt.body) || got.exchange.Undecoded == nil || got.exchange.Err() != nil {
			t.Errorf("%s: %d of %d bytes passed, undecoded: %v", name, len(got.passed), len(tt.body), got.exchange.Undecoded)
		}
	}
}

func TestABrokenBodyKeepsItsError(t *testing.T) {
	broken := errors.New("connection reset")
	for _, target := range []string{"/api/v1/pods?watch=1", "/api/v1/pods/p"} {
		got := get(t, target, answer{asJSON, "", io.MultiReader(strings.NewReader(`{"ty`), iotest.ErrReader(broken))})
		if string(got.passed) != `{"ty` || !errors.Is(got.err, broken) || got.exchange.Undecoded != nil {
			t.Errorf("%s: passed %q with %v, undecoded: %v", target, got.passed, got.err, got.exchange.Undecoded)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, media := range []string{asJSON, asProtobuf} {
		f.Add(podList(f, media))
		f.Add(podEvents(f, media))
		f.Add(encode(f, media, pod("a")))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, target := range []string{"/api/v1/pods", "/api/v1/pods?watch=1", "/api/v1/pods/p"} {
			for _, media := range []string{asJSON, asProtobuf} {
				whole := get(t, target, answer{media, "", bytes.NewReader(body)})
				pieces := get(t, target, answer{media, "", iotest.OneByteReader(bytes.NewReader(body))})
				if !bytes.Equal(whole.passed, body) || !bytes.Equal(pieces.passed, body) || len(whole.saw) != len(pieces.saw) {
					t.Fatalf("%s %s: the body changed, or its pieces mattered", media, target)
				}
				if err := whole.exchange.Undecoded; err != nil && strings.Contains(err.Error(), "a bug") {
					t.Fatal(err)
				}
				for _, obj := range whole.saw {
					if obj.Decoded() == nil {
						t.Fatal("an object decoded to nil")
					}
				}
			}
		}
	})
}
