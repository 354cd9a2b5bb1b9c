package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconciletrace/reconciletrace/internal/cluster"
	"github.com/reconciletrace/reconciletrace/internal/terminal"
	"github.com/reconciletrace/reconciletrace/model"
)

func isInCluster(source string) bool { return strings.HasPrefix(source, cluster.Scheme) }

func (f *sourceFlags) clusterConfig() (*rest.Config, error) {
	klog.SetLogger(logr.Discard()) // Every failure that matters comes back as an error.
	config, _, err := f.kubeconfig.load()
	if err == nil {
		config.QPS, config.Timeout, config.WarningHandler = -1, time.Minute, rest.NoWarnings{}
	}
	return config, err
}

// fetch replaces each k8s:// source with a file for each replica. The caller removes them with discard.
func (f *sourceFlags) fetch(cmd *cobra.Command, sources []string) (local []string, discard func(), err error) {
	if !slices.ContainsFunc(sources, isInCluster) {
		return sources, func() {}, nil
	}
	config, err := f.clusterConfig()
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "rtrace-replicas-")
	if err != nil {
		return nil, nil, err
	}
	discard = func() { _ = os.RemoveAll(dir) }
	for _, source := range sources {
		files := []string{source}
		if isInCluster(source) {
			if files, err = askReplicas(cmd, config, source, dir); err != nil {
				discard()
				return nil, nil, fmt.Errorf("%s: %s", terminal.Escape(source), terminal.Escape(err.Error()))
			}
		}
		local = append(local, files...)
	}
	return local, discard, nil
}

// askReplicas fails only where none answers.
func askReplicas(cmd *cobra.Command, config *rest.Config, source, dir string) (answered []string, _ error) {
	pods, err := cluster.Replicas(cmd.Context(), config, source)
	if err != nil {
		return nil, err
	}
	files, failures := make([]string, len(pods)), make([]error, len(pods))
	var asking sync.WaitGroup
	for i := range pods {
		asking.Go(func() {
			file, err := os.CreateTemp(dir, pods[i].Name+"-")
			if err == nil {
				files[i], err = file.Name(), errors.Join(cluster.Ask(cmd.Context(), config, &pods[i], file), file.Close())
			}
			if err != nil {
				failures[i] = fmt.Errorf("the Pod %s: %w", pods[i].Name, err)
			}
		})
	}
	asking.Wait()
	if !slices.Contains(failures, nil) {
		return nil, failures[0]
	}
	for i, failure := range failures {
		if failure != nil {
			printNotes(cmd, []string{"left out " + failure.Error() + ". If that is the leader, the answer lacks its work"})
		} else {
			answered = append(answered, files[i])
		}
	}
	return answered, nil
}

// continueChains is --cluster, which a k8s:// source implies.
func (f *sourceFlags) continueChains(cmd *cobra.Command, recording *model.Recording, sources []string) ([]*model.Report, error) {
	if !f.cluster && (cmd.Flags().Changed("cluster") || !slices.ContainsFunc(sources, isInCluster)) {
		return nil, nil
	}
	config, err := f.clusterConfig()
	if err != nil {
		return nil, err
	}
	return cluster.Continue(cmd.Context(), config, recording)
}
