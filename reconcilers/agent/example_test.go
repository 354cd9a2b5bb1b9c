package agent_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconciletrace/reconciletrace/reconcilers/agent"
)

func Example() {
	server := httptest.NewServer(agent.Handler(func(_ context.Context, request agent.Request) error {
		fmt.Println(request.Action, request.Parameters)
		return errors.New("hz is out of range")
	}))
	defer server.Close()

	address := server.Listener.Addr().(*net.TCPAddr)
	pod := &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: agent.PortName, ContainerPort: int32(address.Port)}}}}},
		Status: corev1.PodStatus{PodIP: address.IP.String()},
	}
	pod.Name = "db-0"
	fmt.Println(agent.NewClient(time.Minute).Call(context.Background(), pod, agent.Reconfigure, map[string]string{"hz": "-1"}))
	// Output:
	// reconfigure map[hz:-1]
	// reconfigure on Pod db-0: the agent answered 500: "hz is out of range"
}
