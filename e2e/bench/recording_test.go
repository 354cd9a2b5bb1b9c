package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/reconciletrace/reconciletrace/collector"
	"github.com/reconciletrace/reconciletrace/e2e/internal/programs"
	"github.com/reconciletrace/reconciletrace/model"
)

// multiply writes copies of the demo's two real recordings, as if their operators had gone on to do
// the same work in one namespace after another, until there are enough spans. It returns how many.
func multiply(t *testing.T, path string, atLeast int) (spans int) {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	originals := []original{readOriginal(t, "before"), readOriginal(t, "after")}
	var out []byte
	for round := int64(0); spans < atLeast; round++ {
		for _, o := range originals {
			out, spans = o.appendCopy(out[:0], round), spans+o.Spans
			if _, err := file.Write(out); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := file.Sync(); err != nil { // or writing it back would overlap the measurement
		t.Fatal(err)
	}
	return spans
}

// varying matches what differs between two runs of an operator's work, a group for each of the constants below.
var varying = regexp.MustCompile(`UnixNano":"(\d+)` +
	`|rtrace\.seq","value":\{"intValue":"(\d+)` +
	`|(?:ersion","value":\{"stringValue":"|(?:ersion|from|to)\\":\\"| @)(\d+)` +
	`|intValue":"(\d+)` +
	`|["#]([0-9a-f]{8})` +
	`|\b(default)\b`)

const (
	moment = iota + 1
	sequence
	version
	otherNumber
	idOrFingerprint
	namespace
)

type original struct {
	*model.Recording
	text    []byte
	matches [][]int
}

func readOriginal(t *testing.T, name string) (o original) {
	packed, err := os.ReadFile(filepath.Join(programs.Root(), "collector", "testdata", "format-1", name+".jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	if o.Recording, err = collector.Read(bytes.NewReader(packed)); err != nil {
		t.Fatal(err)
	}
	unpacked, _ := gzip.NewReader(bytes.NewReader(packed)) // It has just been read.
	o.text, _ = io.ReadAll(unpacked)
	o.matches = varying.FindAllSubmatchIndex(o.text, -1)
	return o
}

func (o original) appendCopy(out []byte, round int64) []byte {
	steps := [...]int64{moment: int64(o.End - o.Start), sequence: int64(len(o.Reconciles)), version: 10_000, otherNumber: 0}
	done := 0
	for _, match := range o.matches {
		group := 1
		for match[2*group] < 0 {
			group++
		}
		value := string(o.text[match[2*group]:match[2*group+1]])
		out, done = append(out, o.text[done:match[2*group]]...), match[2*group+1]
		switch group {
		case idOrFingerprint:
			n, _ := strconv.ParseUint(value, 16, 32)
			out = fmt.Appendf(out, "%08x", uint32(n)+uint32(round)*2654435761)
		case namespace:
			out = fmt.Appendf(out, "team-%d", round)
		default:
			n, _ := strconv.ParseInt(value, 10, 64)
			out = strconv.AppendInt(out, n+round*steps[group], 10)
		}
	}
	return append(out, o.text[done:]...)
}
