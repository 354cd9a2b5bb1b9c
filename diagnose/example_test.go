package diagnose_test

import (
	"fmt"

	"github.com/reconciletrace/reconciletrace/diagnose"
)

func ExampleRun() {
	recording := twoFaults() // Use collector.Load to read one.
	for _, finding := range diagnose.Run(recording, diagnose.Options{Ignore: []string{"no-op-write"}}).Findings {
		fmt.Println(finding.Rule, finding.Confidence, finding.Object, finding.Others)
	}
	// Output: lost-race proven Pod default/db-0 [Pod default/db-1]
}
