package collector

import (
	"context"
	"io"
	"time"

	"github.com/reconciletrace/reconciletrace/internal/source"
	"github.com/reconciletrace/reconciletrace/model"
)

// Options are for the sources that are not files. The zero value works.
type Options struct {
	// Stdin is what the source "-" reads, by default os.Stdin.
	Stdin io.Reader
	// Service, Since and Until choose traces in a Jaeger, unless its URL has parameters of these
	// names. The defaults are its only service and the last hour.
	Service      string
	Since, Until time.Time
	// Token is a bearer token for Jaeger, and CAFile a PEM file of further authorities to trust.
	Token  string
	CAFile string
	// Progress is told how many spans have come from a Jaeger, and when they all have.
	Progress func(spans int, done bool)
}

// Load reads files, folders, Jaeger URLs and "-" into one Recording. To find no span is an error
// that says why.
func Load(ctx context.Context, sources []string, opts Options) (*model.Recording, error) {
	var b builder
	notes, err := source.Read(ctx, sources, source.Options(opts), b.newPart)
	if err != nil {
		return nil, err
	}
	return b.build(notes), nil
}

// Read is Load for one stream.
func Read(r io.Reader) (*model.Recording, error) {
	return Load(context.Background(), []string{"-"}, Options{Stdin: r})
}
