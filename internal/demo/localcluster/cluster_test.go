//go:build unix

package localcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const parentRole = "LOCALCLUSTER_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentRole) == "" {
		os.Exit(m.Run())
	}
	c, err := Start(context.Background(), Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(c.guard.dir, c.Config.Host, c.env.ControlPlane.Etcd.URL)
	time.Sleep(time.Hour) // until the test kills it
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCluster(t *testing.T) {
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	ctx := t.Context()
	c, err := Start(ctx, Options{})
	must(t, err)

	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, WriteKubeconfig(c.Config, path))
	cfg, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	admin := kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("default")
	_, err = admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
	must(t, err)
	user, err := c.User("nobody")
	must(t, err)

	must(t, c.RestartAPIServer())
	if _, err := admin.Get(ctx, "kept", metav1.GetOptions{}); err != nil {
		t.Errorf("after a restart: %v", err)
	}
	_, err = kubernetes.NewForConfigOrDie(user).CoreV1().ConfigMaps("default").Get(ctx, "kept", metav1.GetOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a user without roles got %v, want Forbidden", err)
	}

	must(t, c.Stop())
	awaitGone(t, c.guard.dir, c.Config.Host, c.env.ControlPlane.Etcd.URL.String())
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	parent := Command(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), parentRole+"=1")
	parent.Stderr = os.Stderr
	out, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	must(t, parent.Process.Kill())
	_ = parent.Wait()

	fields := strings.Fields(line)
	awaitGone(t, fields[0], fields[1:]...)
}

func awaitGone(t *testing.T, dir string, servers ...string) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		for _, server := range servers {
			address, err := url.Parse(server)
			if err != nil {
				return false, err
			}
			if conn, err := net.Dial("tcp", address.Host); err == nil {
				return false, conn.Close()
			}
		}
		left, err := filepath.Glob(dir + "*")
		return len(left) == 0, err
	})
	if err != nil {
		t.Errorf("%s or one of %v is still there: %v", dir, servers, err)
	}
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	_, err := Binaries(t.Context(), io.Discard)
	must(t, err)
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	awaitGone(t, filepath.Join(tmp, "rtrace-"))
}

func TestWrongAssetsFolderIsNamed(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	_, err := Start(t.Context(), Options{})
	if err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS names a folder without etcd") {
		t.Errorf("got %v", err)
	}
}
