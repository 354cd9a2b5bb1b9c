// Package manifests holds the reference operator's generated CRDs and ClusterRole. The folder is
// also a kustomize base.
package manifests

import (
	"embed"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

//go:embed db.*.yaml
var files embed.FS

// CRDs returns the operator's CustomResourceDefinitions.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	entries, err := files.ReadDir(".")
	utilruntime.Must(err)
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(entries))
	for i, entry := range entries {
		text, err := files.ReadFile(entry.Name())
		utilruntime.Must(err)
		utilruntime.Must(yaml.Unmarshal(text, &crds[i]))
	}
	return crds
}
