package diagnose_test

import (
	"fmt"
	"log"

	"github.com/reconciletrace/reconciletrace/diagnose"
)

func ExampleRun() {
	recording := twoFaults() // Use collector.Load to read one.
	for _, finding := range diagnose.Run(recording, diagnose.Options{Ignore: []string{"no-op-write"}}).Findings {
		fmt.Println(finding.Rule, finding.Confidence, finding.Object, finding.Others)
	}
	// Output: lost-race proven Pod default/db-0 [Pod default/db-1]
}

func ExampleExplain() {
	story, err := diagnose.Explain(twoFaults(), diagnose.Selector{Kind: "widget", Name: "db"}, diagnose.StoryOptions{All: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(story.Object, "ran", len(story.Timeline), "times and waits for a", story.Waiting[0].For)
	// Output: Widget default/db ran 5 times and waits for a backoff
}
