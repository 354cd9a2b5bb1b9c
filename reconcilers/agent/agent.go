package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/trace"
)

// PortName names the container port on which a Pod's agent listens.
const PortName = "agent"

// The actions of a Request.
const (
	// Reconfigure applies a config's parameters to the running database.
	Reconfigure = "reconfigure"
	// Switchover gives the leader's role to another member. Other members have nothing to do.
	Switchover = "switchover"
)

const (
	maxRequest = 2 << 20 // above what a ConfigMap holds
	maxAnswer  = 512
)

// Request is the JSON body that is posted to an agent.
type Request struct {
	// Pod keeps a request from reaching a later Pod at the same address.
	Pod        types.UID         `json:"pod"`
	Action     string            `json:"action"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Client calls agents.
type Client struct{ http http.Client }

// NewClient returns a client that gives each call the timeout.
func NewClient(timeout time.Duration) *Client {
	return &Client{http.Client{
		Timeout:       timeout,
		Transport:     &http.Transport{IdleConnTimeout: time.Minute}, // a Pod is never behind a proxy
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Call has pod's agent do an action, inside an action span.
func (c *Client) Call(ctx context.Context, pod *corev1.Pod, action string, parameters map[string]string) error {
	return trace.Action(ctx, pod, action, func(ctx context.Context) error {
		err := c.post(ctx, pod, Request{Pod: pod.UID, Action: action, Parameters: parameters})
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("the agent did not answer within %s", c.http.Timeout)
		}
		if err != nil {
			return fmt.Errorf("%s on Pod %s: %w", action, pod.Name, err)
		}
		return nil
	})
}

func (c *Client) post(ctx context.Context, pod *corev1.Pod, body Request) error {
	address, err := addressOf(pod)
	if err != nil {
		return err
	}
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	trace.Inject(ctx, request.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the agent answered %d: %q", response.StatusCode, bytes.TrimSpace(answer))
	}
	return err
}

func addressOf(pod *corev1.Pod) (string, error) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == PortName && pod.Status.PodIP != "" {
				return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))), nil
			}
		}
	}
	return "", fmt.Errorf("it has no IP address, or no container port named %q", PortName)
}

// Handler is the agent's side of the protocol. The text of do's error is sent to the operator.
func Handler(do func(context.Context, Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err = errors.Join(err, json.Unmarshal(body, &request)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err := do(r.Context(), request); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}
