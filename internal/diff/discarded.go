package diff

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
	"github.com/reconciletrace/reconciletrace/internal/redact"
	"github.com/reconciletrace/reconciletrace/model"
)

// zeros are the fingerprints and literals of the values that a server omits or defaults.
var zeros = func() map[string]bool {
	zeros := map[string]bool{}
	for _, zero := range []any{"", int64(0), false, map[string]any{}, nil} {
		zeros[redact.Fingerprint(zero)], zeros[redact.Literal(zero)] = true, true
	}
	return zeros
}()

// Discarded picks from intent the values that the caller set and the response does not hold.
// Defaulting, normalisation, server-managed metadata and a Secret's stringData do not count. Each
// change is looked up in the response, so what a truncated intent does list is judged rightly.
func (d *Differ) Discarded(kind, subresource string, intent model.Changes, base, response runtime.Object) model.Changes {
	writes, ok := subresourceWrites[subresource]
	before, after := root(base), root(response)
	if !ok || after.shape() == absent {
		return nil
	}
	// An object that the caller built afresh lacks what the server holds, without meaning to remove it.
	edited := !slices.ContainsFunc(intent, func(c model.Change) bool {
		return c.Op == model.Truncated || c.Op == model.Remove && (c.Path == "metadata.uid" || c.Path == "metadata.creationTimestamp")
	})
	var discarded model.Changes
	for _, c := range intent {
		if c.Op == model.Truncated || c.Op == model.Reorder {
			continue
		}
		at, err := fieldpath.Parse(c.Path)
		if err != nil || !isSettable(kind, at) || metadataOnly(response) && at[0].Name != "metadata" {
			continue
		}
		got, known := find(at, after)
		if !known {
			continue
		}
		misdirected := at[0].Name != writes
		if subresource == "" {
			misdirected = at[0].Name == "status"
		}
		present := got.shape() != absent
		kept := func() bool { old, _ := find(at, before); return equal(old, got) }

		var ignored bool
		switch {
		case c.Op == model.Remove:
			ignored = present && edited && misdirected && at[0].Name == "metadata"
		case present && d.show(kind, at, got) == c.New:
		case zeros[c.New]:
			ignored = present && edited && misdirected && c.Op == model.Replace
		case !present:
			ignored = true
		case misdirected:
			ignored = got.shape() == scalar || kept()
		default:
			ignored = got.shape() == scalar && kept() && !hasOtherSpellings(got)
		}
		if ignored {
			discarded = append(discarded, c)
		}
	}
	return discarded
}

// subresourceWrites gives the part of an object that an endpoint is for. Other subresources, such
// as scale, do not answer with the object.
var subresourceWrites = map[string]string{
	"": "", "status": "status", "approval": "status", "resize": "spec", "ephemeralcontainers": "spec", "finalize": "spec",
}

// DiscardedOnCreate lists, as additions, the values that were sent and that the created object lacks.
func (d *Differ) DiscardedOnCreate(kind string, sent, response runtime.Object) model.Changes {
	if root(response).shape() == absent {
		return nil
	}
	w := d.walker(kind)
	w.stated = true
	w.keep = func(at fieldpath.Path, op model.Op, got, wanted node) bool {
		if !isSettable(kind, at) || isZero(wanted) {
			return false
		}
		if _, known := find(at, root(response)); !known {
			return false
		}
		return op == model.Add || op == model.Replace && at[0].Name == "status" && !hasOtherSpellings(got)
	}
	w.objects(response, sent)
	discarded := w.finish()
	for i := range discarded {
		if c := &discarded[i]; c.Op == model.Replace {
			c.Op, c.Old = model.Add, ""
		}
	}
	return discarded
}

// Deliberate leaves out of changes the empty values that appear and vanish when an object passes
// through Go structs. It is for diffs of request bodies, where those are visible.
func (d *Differ) Deliberate(changes model.Changes) model.Changes {
	return slices.DeleteFunc(changes, func(c model.Change) bool {
		return c.Op == model.Add && zeros[c.New] || c.Op == model.Remove && zeros[c.Old]
	})
}

// isSettable reports whether the server is expected to store what a caller puts at a path.
func isSettable(kind string, at fieldpath.Path) bool {
	if at[0].Name != "metadata" {
		return kind != "Secret" || at[0].Name != "stringData"
	}
	// An index here means a duplicate, which the server may drop.
	return len(at) > 2 && at[2].Kind != fieldpath.Index &&
		slices.Contains([]string{"labels", "annotations", "finalizers", "ownerReferences"}, at[1].Name)
}

func isZero(n node) bool {
	return n.plan == nil && (n.json == nil || n.json == "" || n.json == false || n.json == int64(0)) || n.isEmptyObject()
}

// hasOtherSpellings reports whether the server may have normalised another text to this value.
func hasOtherSpellings(n node) bool {
	text, ok := n.json.(string)
	if !ok || len(text) > 64 {
		return false
	}
	if _, err := time.Parse(time.RFC3339, text); err == nil {
		return true
	}
	_, err := resource.ParseQuantity(text)
	return err == nil
}
