package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// Options are for the sources that are not files; see collector.Options.
type Options struct {
	Stdin        io.Reader
	Service      string
	Since, Until time.Time
	Token        string
	CAFile       string
	Progress     func(spans int, done bool)
}

// maxWorkers is about as many as one goroutine's reading can feed.
const maxWorkers = 8

// reader is one call of Read.
type reader struct {
	Options
	workers []*worker
	spans   int
	notes   []string
	// empty says of each stream without spans why it has none.
	empty []string
}

// Read hands every span of the sources to handlers that it makes, one for each of its goroutines.
// The notes say what it skipped. To find no span at all is an error.
func Read(ctx context.Context, sources []string, opts Options, newHandler func() Handler) (notes []string, err error) {
	if len(sources) == 0 {
		return nil, errors.New("no source: name a file, a folder, a Jaeger URL, or - for standard input")
	}
	r := reader{Options: opts}
	if r.Progress == nil {
		r.Progress = func(int, bool) {}
	}
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		r.workers = append(r.workers, &worker{handle: newHandler()})
	}
	for _, source := range sources {
		switch {
		case source == "-" && r.Stdin == nil:
			err = r.stream(ctx, "standard input", os.Stdin)
		case source == "-":
			err = r.stream(ctx, "standard input", r.Stdin)
		case isURL(source):
			err = r.url(ctx, source)
		default:
			err = r.path(ctx, source)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.spans == 0 {
		const shown = 5
		return nil, errors.New(strings.Join(r.empty[:min(len(r.empty), shown)], "\n"))
	}
	return append(r.notes, r.empty...), nil
}

func isURL(source string) bool {
	scheme, _, found := strings.Cut(source, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

func (r *reader) path(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err != nil && strings.Contains(path, ":") {
		return fmt.Errorf("cannot read %s: %w; a Jaeger URL starts with http:// or https://", path, errors.Unwrap(err))
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return r.file(ctx, path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	// All are opened first: a rotation while they are read would otherwise hide one.
	var files []*os.File
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	if len(files) == 0 {
		r.empty = append(r.empty, fmt.Sprintf("no spans in %s: the folder holds no files", path))
	}
	for _, file := range files {
		if err := r.stream(ctx, file.Name(), file); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) file(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.stream(ctx, path, file)
}

func (r *reader) stream(ctx context.Context, name string, in io.Reader) error {
	held, err := decode(ctx, in, r.workers)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if held.spans == 0 {
		r.empty = append(r.empty, fmt.Sprintf("no spans in %s: %s", name, held.whyNone()))
		return nil
	}
	r.spans += held.spans
	for _, note := range held.notes() {
		r.notes = append(r.notes, name+": "+note)
	}
	return nil
}
