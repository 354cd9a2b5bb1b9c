package live

import (
	"bytes"
	"container/list"
	"encoding/binary"
	"fmt"
	"testing"

	"go.opentelemetry.io/otel/trace"
)

func traceID(n int) (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func (b *buffer) memory() (total int) {
	for _, spans := range b.snapshot() {
		total += cap(spans) + traceOverhead
	}
	return total
}

func TestAStuckRolloutOutlivesAMillionHealthyOnes(t *testing.T) {
	b := &buffer{limit: 1 << 20, traces: map[trace.TraceID]*list.Element{}}
	b.add(traceID(0), []byte("the edit"), noClaim)
	b.add(traceID(1), []byte("recovers"), keep)
	b.add(traceID(1), []byte("its root"), release)
	for i := range 1_000_000 {
		if b.add(traceID(2+i), []byte("healthy"), release); i%20 == 0 {
			b.add(traceID(0), fmt.Appendf(nil, "failure %d", i), keep)
		}
	}
	all := bytes.Join(b.snapshot(), nil)
	if !bytes.HasPrefix(all, []byte("the edit\nfailure 0\n")) || !bytes.Contains(all, []byte("\nfailure 999980\n")) || bytes.Contains(all, []byte("recovers")) {
		t.Errorf("the buffer starts with %.60q", all)
	}
	if b.memory() != b.size || b.size > b.limit {
		t.Errorf("it holds %d bytes and counts %d, of %d", b.memory(), b.size, b.limit)
	}
}

func TestTroubleLeavesRoomForThePresent(t *testing.T) {
	b := &buffer{limit: 1 << 20, traces: map[trace.TraceID]*list.Element{}}
	for i := range 20_000 {
		b.add(traceID(i%5000), bytes.Repeat([]byte("x"), 1000), keep)
	}
	b.add(traceID(-1), []byte("just now"), noClaim)
	if !bytes.Contains(bytes.Join(b.snapshot(), nil), []byte("just now")) || b.memory() > b.limit {
		t.Errorf("it holds %d bytes of %d, and perhaps not the latest trace", b.memory(), b.limit)
	}
}
