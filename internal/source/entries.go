package source

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on input, which docs/sources.md states.
const (
	maxEntry = 128 << 20
	// Recordings shrink 15 to 40 times. Past freeInflation bytes, more than maxInflation is a bomb.
	maxInflation  = 200
	freeInflation = 32 << 20
)

var (
	errEntrySize = fmt.Errorf("a line or JSON document is larger than the limit of %d MiB; download fewer traces at a time, or give Jaeger's URL", maxEntry>>20)
	errInflation = fmt.Errorf("it decompresses to more than %d times its size, the limit; if you trust it, pipe it through gunzip", maxInflation)
	errNesting   = errors.New("JSON is nested deeper than the limit of 10000 levels")
)

// asText undoes gzip, a byte-order mark and UTF-16.
func asText(r io.Reader) (io.Reader, error) {
	packed := &countingReader{Reader: r}
	buffered := bufio.NewReaderSize(packed, 64<<10)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip: %w", err)
		}
		r = &inflation{packed: packed, unpacked: countingReader{Reader: unpacked}}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type inflation struct {
	packed   *countingReader
	unpacked countingReader
}

func (i *inflation) Read(p []byte) (int, error) {
	if i.unpacked.bytes > freeInflation+maxInflation*i.packed.bytes {
		return 0, errInflation
	}
	return i.unpacked.Read(p)
}

// An entry is a line and the lines that continue it, as those of an indented document do. Cutting
// the input between entries needs no parsing, so that several cores can parse the pieces.
func continues(first byte) bool {
	switch first {
	case ' ', '\t', '\r', '\n', '}', ']':
		return true
	}
	return false
}

// cutEntry returns the first entry of text, and the rest.
func cutEntry(text []byte) (entry, rest []byte) {
	for end := 0; ; {
		n := bytes.IndexByte(text[end:], '\n')
		if n < 0 {
			return text, nil
		}
		if end += n + 1; end == len(text) || !continues(text[end]) {
			return text[:end], text[end:]
		}
	}
}

// lastEntry returns where the last entry of text starts, or 0 if none does after from.
func lastEntry(text []byte, from int) int {
	if bytes.IndexByte(text[from:], '\n') < 0 { // much faster than searching backwards
		return 0
	}
	for start := len(text) - 1; start > from; start-- {
		if text[start-1] == '\n' && !continues(text[start]) {
			return start
		}
	}
	return 0
}

const chunkSize = 512 << 10

// chunker cuts text into chunks of whole entries.
type chunker struct {
	text io.Reader
	// rest is the start of an entry that the last chunk had no room for.
	rest []byte
}

// grown takes few steps to the largest buffer, so that the ones left behind stay small beside it.
func grown(size int) int {
	if size >= maxEntry/4 {
		return maxEntry + chunkSize
	}
	return max(4*size, chunkSize)
}

// next fills buf, growing it for a long entry. The last chunk comes with io.EOF or the reader's error.
func (c *chunker) next(buf []byte) ([]byte, error) {
	buf = append(buf[:0], c.rest...)
	for {
		searched := max(len(buf)-1, 0)
		if len(buf) > maxEntry {
			return nil, errEntrySize
		}
		if len(buf)+chunkSize/2 > cap(buf) {
			buf = append(make([]byte, 0, grown(cap(buf))), buf...)
		}
		for want := min(cap(buf), len(buf)+chunkSize); len(buf) < want; {
			n, err := c.text.Read(buf[len(buf):want])
			if buf = buf[:len(buf)+n]; err != nil {
				return buf, err
			}
		}
		if end := lastEntry(buf, searched); end > 0 {
			c.rest = append(c.rest[:0], buf[end:]...)
			return buf[:end], nil
		}
	}
}
