//go:build unix

package export

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
)

func TestClosedPipeDropsSpans(t *testing.T) {
	const child = "EXPORT_TO_CLOSED_PIPE"
	if os.Getenv(child) != "" {
		e, err := New(context.Background(), Options{File: "-", Log: funcr.New(func(_, line string) { fmt.Fprintln(os.Stderr, line) }, funcr.Options{})})
		if err != nil {
			t.Fatal(err)
		}
		e.Export(&Span{Name: "lost"})
		_ = e.Shutdown(context.Background())
		os.Stdout = os.Stderr // The test's own last words would meet the pipe.
		return
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	var log strings.Builder
	operator := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	operator.Env, operator.Stdout, operator.Stderr = append(os.Environ(), child+"=1"), writer, &log
	if err := operator.Run(); err != nil || !strings.Contains(log.String(), "Dropping spans") || !strings.Contains(log.String(), "broken pipe") {
		t.Errorf("the process ended with %v, and logged: %s", err, &log)
	}
}
