package manifests_test

import (
	"fmt"

	"github.com/reconciletrace/reconciletrace/reconcilers/manifests"
)

func ExampleCRDs() {
	for _, crd := range manifests.CRDs() {
		fmt.Println(crd.Spec.Names.Kind)
	}
	// Output:
	// ComponentDefinition
	// ComponentVersion
	// Instance
	// InstanceSet
	// OpsRequest
}
