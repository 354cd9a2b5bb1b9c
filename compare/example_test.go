package compare_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/compare"
	"github.com/reconciletrace/reconciletrace/model"
)

func ExampleRecordings() {
	var recordings []*model.Recording
	for _, name := range []string{"before", "after"} {
		path := "../collector/testdata/format-1/" + name + ".jsonl.gz"
		recording, err := collector.Load(context.Background(), []string{path}, collector.Options{})
		if err != nil {
			log.Fatal(err)
		}
		recordings = append(recordings, recording)
	}

	rollout := compare.Recordings(recordings[0], recordings[1]).Kinds[0]
	fmt.Println(rollout.Name, "is", rollout.Verdict)
	fmt.Println("median:", rollout.Before.Time.Median, "→", rollout.After.Time.Median)
	fmt.Println("conflicts:", rollout.Before.Counts.Conflicts, "→", rollout.After.Counts.Conflicts)
	// Output:
	// converge InstanceSet is better
	// median: 1.65s → 220ms
	// conflicts: 173 → 0
}
