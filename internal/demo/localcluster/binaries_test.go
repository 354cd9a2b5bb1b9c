//go:build unix

package localcluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// release is an archive like envtest's, of programs that exit at once.
func release(t *testing.T) []byte {
	const program = "#!/bin/sh\n"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, name := range []string{etcd, apiServer, "kubectl"} {
		must(t, files.WriteHeader(&tar.Header{Name: "envtest/" + name, Mode: 0o755, Size: int64(len(program))}))
		_, err := io.WriteString(files, program)
		must(t, err)
	}
	must(t, errors.Join(files.Close(), zipped.Close()))
	return archive.Bytes()
}

func TestBinariesAreDownloadedOnce(t *testing.T) {
	archive := release(t)
	var up atomic.Bool
	var downloads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !up.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/archive":
			downloads.Add(1)
			_, _ = w.Write(archive)
		default:
			fmt.Fprintf(w, `{releases: {v%[1]s: {envtest-v%[1]s-%s-%s.tar.gz: {hash: "%x", selfLink: "http://%s/archive"}}}}`,
				envtestRelease, runtime.GOOS, runtime.GOARCH, sha512.Sum512(archive), r.Host)
		}
	}))
	defer server.Close()
	defer func(index string) { releaseIndex = index }(releaseIndex)
	releaseIndex = server.URL
	t.Setenv("KUBEBUILDER_ASSETS", "")
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}

	if _, err := Binaries(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") {
		t.Errorf("with the releases out of reach, got %v", err)
	}
	up.Store(true)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := Binaries(t.Context(), io.Discard)
			if _, missing := exec.LookPath(filepath.Join(dir, apiServer)); err != nil || missing != nil {
				t.Error(err, missing)
			}
		})
	}
	callers.Wait()
	if n := downloads.Load(); n != 1 {
		t.Errorf("%d downloads", n)
	}
}
