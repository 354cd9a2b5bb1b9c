package kubelet

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
)

// process is a server that ends with the kubelet at the latest.
type process struct {
	kill context.CancelFunc
	// life ends with the process. Its cause holds the process's output.
	life context.Context
}

func (k *Kubelet) startProcess(dir, program string, args ...string) (*process, error) {
	ctx, kill := context.WithCancel(k.life)
	var output strings.Builder
	cmd := localcluster.Command(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	life, ended := context.WithCancelCause(context.Background())
	k.running.Go(func() {
		err := cmd.Wait()
		ended(fmt.Errorf("%s ended: %w\n%s", program, err, &output))
	})
	return &process{kill, life}, nil
}

func (p *process) stop() {
	p.kill()
	<-p.life.Done()
}

// await waits until ready, or until the process has ended.
func (p *process) await(ctx context.Context, ready func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return ready(), context.Cause(p.life)
	})
}

func freePort() (string, error) {
	listener, err := listen()
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
