package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	kubernetesSeries = "1.34"
	envtestRelease   = kubernetesSeries + ".1"
)

// releaseIndex is a variable so that a test can serve the releases.
var releaseIndex = envtest.DefaultBinaryAssetsIndexURL

// Binaries returns a folder that holds etcd and kube-apiserver:
// KUBEBUILDER_ASSETS if it is set, or else a copy in the user's cache, which
// is fetched once from conda-forge where micromamba is present, and otherwise
// from envtest's releases.
func Binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		for _, name := range []string{etcd, apiServer} {
			if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
				return "", fmt.Errorf("KUBEBUILDER_ASSETS names a folder without %s; correct it, or unset it to have the binaries fetched: %w", name, err)
			}
		}
		return filepath.Abs(dir)
	}
	dir, err := cachedBinaries(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("fetching etcd and kube-apiserver (to use your own, set KUBEBUILDER_ASSETS to their folder): %w", err)
	}
	return dir, nil
}

func cachedBinaries(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "reconciletrace")
	if err := os.MkdirAll(root, 0o750); err != nil {
		return "", err
	}
	// Test packages run in parallel: one fetches while the others wait.
	unlock, err := lock(ctx, filepath.Join(root, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()

	prefix := filepath.Join(root, "kubernetes-"+kubernetesSeries)
	bin, complete := filepath.Join(prefix, "bin"), filepath.Join(prefix, "complete")
	if _, err := os.Stat(complete); err == nil {
		return bin, nil
	}
	if err := os.RemoveAll(prefix); err != nil { // what an interrupted fetch left
		return "", err
	}
	fetch, source := download, "envtest's releases"
	if _, err := exec.LookPath("micromamba"); err == nil {
		fetch, source = installFromConda, "conda-forge"
	}
	_, _ = fmt.Fprintf(progress, "Fetching etcd and kube-apiserver from %s into %s (once)\n", source, prefix)
	if err := fetch(ctx, prefix); err != nil {
		return "", err
	}
	return bin, os.WriteFile(complete, nil, 0o600)
}

func installFromConda(ctx context.Context, prefix string) error {
	out, err := Command(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "etcd", "kubernetes-server="+kubernetesSeries).CombinedOutput()
	if err != nil {
		return fmt.Errorf("micromamba: %w\n%s", err, out)
	}
	return nil
}

// download uses envtest, which fetches only as a part of starting a cluster.
// Its etcd is given a data folder that cannot exist, so no unguarded process
// stays up, and the files tell whether the fetch worked.
func download(ctx context.Context, prefix string) error {
	env := newEnvironment()
	env.DownloadBinaryAssets = true
	env.DownloadBinaryAssetsVersion = envtestRelease
	env.DownloadBinaryAssetsIndexURL = releaseIndex
	env.BinaryAssetsDirectory = prefix
	env.ControlPlane.Etcd = &envtest.Etcd{DataDir: filepath.Join(os.DevNull, "none")}

	result := make(chan error, 1)
	go func() {
		_, err := env.Start()
		result <- errors.Join(err, env.Stop())
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-result:
		if env.ControlPlane.Etcd.Path == "" {
			return err
		}
	}
	return os.Rename(filepath.Dir(env.ControlPlane.Etcd.Path), filepath.Join(prefix, "bin"))
}
