// Package cluster is all that rtrace asks of a live cluster: port-forwards to an operator's replicas,
// and lists of what its rollouts wait for. It writes nothing, and reads no Secret.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/reconciletrace/reconciletrace/internal/source"
)

// Scheme starts a source that names an operator in the cluster.
const Scheme = "k8s://"

// Replicas finds the running Pods of k8s://NAMESPACE/DEPLOYMENT or k8s://NAMESPACE/pod/NAME.
func Replicas(ctx context.Context, config *rest.Config, address string) ([]corev1.Pod, error) {
	parts := strings.Split(strings.TrimSuffix(strings.TrimPrefix(address, Scheme), "/"), "/")
	invalid := func(part string) bool { return len(validation.IsDNS1123Subdomain(part)) > 0 }
	if len(parts) != 2 && (len(parts) != 3 || parts[1] != "pod") || slices.ContainsFunc(parts, invalid) {
		return nil, errors.New("name an operator as k8s://NAMESPACE/DEPLOYMENT or k8s://NAMESPACE/pod/NAME")
	}
	pods, err := podsOf(ctx, config, parts)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf(`%w; you need "get" on deployments, and "get" and "list" on pods`, err)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w; 'kubectl get deployments,pods -n %s' lists those that exist", err, parts[0])
	case err != nil:
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	if len(pods) == 0 {
		return nil, fmt.Errorf("it has no running Pod; 'kubectl get pods -n %s' shows why", parts[0])
	}
	return pods, nil
}

func podsOf(ctx context.Context, config *rest.Config, parts []string) ([]corev1.Pod, error) {
	core, coreErr := coreclient.NewForConfig(config)
	apps, appsErr := appsclient.NewForConfig(config)
	if err := errors.Join(coreErr, appsErr); err != nil {
		return nil, err
	}
	if len(parts) == 3 {
		pod, err := core.Pods(parts[0]).Get(ctx, parts[2], metav1.GetOptions{})
		return []corev1.Pod{*pod}, err
	}
	deployment, err := apps.Deployments(parts[0]).Get(ctx, parts[1], metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	list, err := core.Pods(parts[0]).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	return list.Items, err
}

var listenFlag = regexp.MustCompile(`(?:^|\s)--?tracing-listen[= ]["']?([^\s"']+)`)

// portOf finds the flag in a Pod's arguments, where it may stand in a shell's command or name a variable.
func portOf(pod *corev1.Pod) (string, error) {
	for _, container := range pod.Spec.Containers {
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		for _, variable := range container.Env {
			line = strings.ReplaceAll(line, "$("+variable.Name+")", variable.Value)
		}
		if found := listenFlag.FindStringSubmatch(line); found != nil {
			_, port, err := net.SplitHostPort(found[1])
			return port, err
		}
	}
	return "", errors.New("it does not run with --tracing-listen; add --tracing-listen=127.0.0.1:7464 to its container's arguments")
}

// Ask copies one replica's spans to w.
func Ask(ctx context.Context, config *rest.Config, pod *corev1.Pod, w io.Writer) error {
	port, err := portOf(pod)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	local, err := forward(ctx, config, pod, port)
	if err != nil && strings.Contains(err.Error(), "forbidden") { // client-go keeps only the text.
		return fmt.Errorf(`%w; you need "create" on pods/portforward`, err)
	} else if err != nil {
		return fmt.Errorf("cannot port-forward: %w", err)
	}
	spans, err := source.Ask(ctx, fmt.Sprintf("http://127.0.0.1:%d", local))
	if spans == nil {
		return fmt.Errorf("it does not answer on port %s; see whether its log says \"Tracing is on\" (%v)", port, err) //nolint:errorlint // It may be nil.
	}
	defer spans.Close()
	_, err = io.Copy(w, spans)
	return err
}

// forward opens a local port that leads to the Pod's, until ctx ends.
func forward(ctx context.Context, config *rest.Config, pod *corev1.Pod, port string) (uint16, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	url := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, spdyErr := spdy.RoundTripperFor(config)
	tunnel, tunnelErr := portforward.NewSPDYOverWebsocketDialer(url, config)
	if err := errors.Join(spdyErr, tunnelErr); err != nil {
		return 0, err
	}
	// Some gateways pass only WebSocket, and some roles permit only SPDY's verb.
	dialer := portforward.NewFallbackDialer(tunnel, spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, url), func(error) bool { return true })
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{"0:" + port}, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		return 0, err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case err := <-failed:
		return 0, cmp.Or(err, ctx.Err())
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return 0, err
	}
	return ports[0].Local, nil
}
