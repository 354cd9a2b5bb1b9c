package bench

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
)

// memoryServer serves Pods from memory, for the rows whose microseconds a real server's noise would
// drown. It takes every Update, and sends its event before its response, as a real one mostly does.
type memoryServer struct {
	initial []corev1.Pod
	events  chan watch.Event

	mu      sync.Mutex
	version int
}

func newMemoryServer(pods int, newPod func(i int) *corev1.Pod) *memoryServer {
	s := &memoryServer{events: make(chan watch.Event, 64), version: 1_000_000}
	for i := range pods {
		s.initial = append(s.initial, *s.stamp(newPod(i)))
	}
	return s
}

func (s *memoryServer) stamp(pod *corev1.Pod) *corev1.Pod {
	s.version++
	pod.ResourceVersion = strconv.Itoa(s.version)
	return pod
}

func (s *memoryServer) store(pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events <- watch.Event{Type: watch.Modified, Object: s.stamp(pod)}
}

func (s *memoryServer) RoundTrip(r *http.Request) (*http.Response, error) {
	codec, pod := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), &corev1.Pod{}
	sent, err := io.ReadAll(r.Body)
	if err == nil {
		_, _, err = codec.Decode(sent, nil, pod)
	}
	if err != nil {
		return nil, err
	}
	s.store(pod)
	var answer bytes.Buffer
	header := http.Header{"Content-Type": {runtime.ContentTypeProtobuf}, "Audit-Id": {"6f1c2b1e-0f57-4a0e-9a44-1c1f3c6b8d21"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(&answer)}, codec.Encode(pod, &answer)
}

// connect points a manager's options at the server.
func (s *memoryServer) connect(options *ctrl.Options) *rest.Config {
	options.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
		mapper := meta.NewDefaultRESTMapper(nil)
		mapper.Add(corev1.SchemeGroupVersion.WithKind("Pod"), meta.RESTScopeNamespace)
		return mapper, nil
	}
	source := &toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			list := &corev1.PodList{Items: s.initial}
			s.initial = nil
			return list, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return watch.NewProxyWatcher(s.events), nil
		},
	}
	options.Cache.NewInformer = func(_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return toolscache.NewSharedIndexInformer(listsFirst{source}, example, resync, indexers)
	}
	return &rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1}
}

// listsFirst tells a reflector not to expect the first list as watch events.
type listsFirst struct{ *toolscache.ListWatch }

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }
