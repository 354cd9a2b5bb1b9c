package v1alpha1_test

import (
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

func ExampleOpsRequestSpec() {
	text, _ := yaml.Marshal(v1alpha1.OpsRequestSpec{InstanceSet: "db", Config: "server", Parameters: map[string]string{"hz": "50"}})
	fmt.Print(string(text))
	// Output:
	// config: server
	// instanceSet: db
	// parameters:
	//   hz: "50"
}
