// Package diff lists the differences between versions of a Kubernetes object as schema.Changes, and
// says who owns them. It is the one place that decides which of an object's values are recorded.
//
// Objects are read in place, as the JSON that they would marshal to, so a typed and an unstructured
// object give the same paths and fingerprints. A null and an empty list count as absent.
package diff

import (
	"crypto/rand"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconciletrace/reconciletrace/internal/schema"
)

const (
	// maxChanges bounds a list of changes, not counting its Truncated marker.
	maxChanges = 64
	// maxDepth is the number of steps at which a subtree counts as one value.
	maxDepth = 32
	// maxPath is the length in bytes at which a path is cut and ends in an ellipsis.
	maxPath = 512
	// maxLiteral is the length in bytes past which even an allowed value is a fingerprint.
	maxLiteral = 512
)

// Differ compares objects. It is safe for concurrent use and never changes its inputs.
type Differ struct {
	key     [32]byte
	allowed []allowance
	// zeros are the fingerprints and literals of the values that a server omits or defaults.
	zeros map[string]bool
}

// New returns a Differ with a random fingerprint key. It records the values at and under the allowed
// paths, which are written like a change's path, optionally led by "Kind:", with [*] for any entry
// or key. A Secret's content is never recorded, whatever is allowed.
func New(allow []string) (*Differ, error) {
	d := &Differ{zeros: map[string]bool{}}
	_, _ = rand.Read(d.key[:]) // It never fails.
	for _, text := range allow {
		a, err := parseAllowance(text)
		if err != nil {
			return nil, fmt.Errorf(`allowed path %q: %w; write it like spec.mode, spec.users[*].role or Pod:metadata.annotations["example.com/hash"]`, text, err)
		}
		d.allowed = append(d.allowed, a)
	}
	for _, zero := range []any{"", int64(0), false, map[string]any{}, nil} {
		d.zeros[d.fingerprint(zero)] = true
		d.zeros[literal(zero)] = true
	}
	return d, nil
}

// Objects lists what changed from old to next: metadata first, status last, and otherwise by name.
// Either may be nil. If one holds only metadata, only metadata is compared.
func (d *Differ) Objects(kind string, old, next runtime.Object) []schema.Change {
	w := d.walker(kind)
	w.objects(old, next)
	return w.finish()
}

func (w *walker) objects(old, next runtime.Object) {
	a, b := root(old), root(next)
	if metadataOnly(old) || metadataOnly(next) {
		w.member("metadata", a.member("metadata"), b.member("metadata"))
		return
	}
	w.members(a, b)
}

func metadataOnly(obj runtime.Object) bool {
	_, ok := decoded(obj).(*metav1.PartialObjectMetadata)
	return ok
}
