package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfigFlags choose a cluster as kubectl's do. No file is read until one is needed.
type kubeconfigFlags struct {
	path      string
	overrides clientcmd.ConfigOverrides
}

func (f *kubeconfigFlags) files() *clientcmd.ClientConfigLoadingRules {
	files := clientcmd.NewDefaultClientConfigLoadingRules()
	files.ExplicitPath, files.MigrationRules = f.path, nil // Those would write to the user's home.
	return files
}

func (f *kubeconfigFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "kubeconfig", "", "the kubeconfig `file` of the cluster (default $KUBECONFIG, then ~/.kube/config)")
	cmd.Flags().StringVar(&f.overrides.CurrentContext, "context", "", "the kubeconfig context to use")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := f.files().Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
}

func (f *kubeconfigFlags) load() (_ *rest.Config, namespace string, _ error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.files(), &f.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
	}
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, namespace, nil
}
