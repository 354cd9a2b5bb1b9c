package record

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"
)

// servePortForward is the part of a kubelet that the API server hands a port-forward to.
func (w *world) servePortForward(status *corev1.NodeStatus) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(rw, r, w, path.Base(r.URL.Path), "", &portforward.V4Options{}, time.Minute, time.Minute, portforward.SupportedProtocols)
	}))
	w.Cleanup(server.Close)
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
}

// PortForward leads to the address that stands in for a Pod's port.
func (w *world) PortForward(ctx context.Context, pod string, _ types.UID, port int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	address, open := w.ports.Load(fmt.Sprint(pod, ":", port))
	if !open {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.(string))
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() { _, _ = io.Copy(conn, stream) }()
	_, err = io.Copy(stream, conn)
	return err
}
