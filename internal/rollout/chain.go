package rollout

import (
	"cmp"
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
	"github.com/reconciletrace/reconciletrace/model"
)

// Cluster is what is known of the cluster without a request.
type Cluster interface {
	// Current gives the newest version of an object, or nil. visible is false where its kind is not watched.
	Current(kschema.GroupKind, types.NamespacedName) (_ client.Object, visible bool)
	// Owned gives the objects of a kind under one of history.OwnerKeys.
	Owned(kind kschema.GroupKind, owner string) []client.Object
	Kinds() []kschema.GroupKind
}

// These end a walk through a huge family, or round objects that own each other.
const (
	maxDepth   = 8
	maxVisited = 2000
)

var (
	podKind        = kschema.GroupKind{Kind: "Pod"}
	claimKind      = kschema.GroupKind{Kind: "PersistentVolumeClaim"}
	replicaSetKind = kschema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
)

// node is an object and its status. It keeps nothing else of the object alive.
type node struct {
	model.Object
	readiness.Status
	owners  []string
	created int64
}

func kindOf(o *model.Object) kschema.GroupKind {
	return kschema.GroupKind{Group: o.Group, Kind: o.Kind}
}

func (c *Config) node(kind kschema.GroupKind, obj client.Object) node {
	obj = object.Decoded(obj)
	return node{object.Identify(kind, obj), c.Judge.Of(kind, obj), history.OwnerKeys(obj), obj.GetCreationTimestamp().Unix()}
}

func (c *Config) current(o *model.Object) (_ client.Object, visible bool) {
	return c.Cluster.Current(kindOf(o), types.NamespacedName{Namespace: o.Namespace, Name: o.Name})
}

// refresh brings n up to date. found is false where the cluster shows no object of its UID.
func (c *Config) refresh(n *node) (found, visible bool) {
	obj, visible := c.current(&n.Object)
	if found = obj != nil && (n.UID == "" || n.UID == string(obj.GetUID())); found && history.Older(n.Version, obj.GetResourceVersion()) {
		*n = c.node(kindOf(&n.Object), obj)
	}
	return found, visible
}

// notable reports whether the object may be what another waits for.
func (n *node) notable() bool { return n.Reason != "" }

func (n *node) link() model.Link {
	return model.Link{Object: new(n.Object), Condition: cmp.Or(n.Condition, model.Waiting), Reason: n.Reason}
}

// dropOldFailures leaves out a Job or a Pod that failed and has a successor.
func dropOldFailures(siblings []node) []node {
	newest := map[string]int64{}
	for i := range siblings {
		newest[siblings[i].Kind] = max(newest[siblings[i].Kind], siblings[i].created)
	}
	return slices.DeleteFunc(siblings, func(n node) bool {
		return !n.notable() || n.Condition == model.Broken && n.Group != "apps" && n.created < newest[n.Kind]
	})
}

// walk is one search for what holds an object up.
type walk struct {
	*Config
	// read are objects that a reconcile saw, which the Cluster may not show.
	read    []node
	visited map[string]bool
}

// children gives those of parent's that are notable.
func (w *walk) children(parent *node) []node {
	var found []node
	add := func(kind kschema.GroupKind, owner string) {
		for _, obj := range w.Cluster.Owned(kind, owner) {
			if len(w.visited)+len(found) < maxVisited {
				found = append(found, w.node(kind, obj))
			}
		}
		for _, n := range w.read {
			if kindOf(&n.Object) == kind && slices.Contains(n.owners, owner) {
				found = append(found, n)
			}
		}
	}
	switch kind := kindOf(&parent.Object); {
	case kind == podKind:
		return w.claims(parent)
	case parent.UID == "":
	case kind.Group == "apps" && kind.Kind == "Deployment":
		if add(replicaSetKind, parent.UID); len(found) == 0 {
			add(podKind, parent.Namespace+"/"+parent.Name)
		}
	case readiness.HasPods(kind):
		add(podKind, parent.UID)
	default:
		for _, kind := range w.Cluster.Kinds() {
			if w.Judge.Knows(kind) {
				add(kind, parent.UID)
			}
		}
	}
	return dropOldFailures(found)
}

func (w *walk) claims(pod *node) (unbound []node) {
	for _, name := range pod.Claims {
		if obj, _ := w.Cluster.Current(claimKind, types.NamespacedName{Namespace: pod.Namespace, Name: name}); obj != nil {
			unbound = append(unbound, w.node(claimKind, obj))
		}
	}
	return dropOldFailures(unbound)
}

// best gives the chain through the most telling of some objects below parent: one of the revision
// that is being rolled out, then one that fails, then the first by name, which keeps the answer steady.
func (w *walk) best(parent *node, candidates []node, depth int) (best []model.Link) {
	// Those below a direct child are reached through it.
	distance := func(n node) int { return -slices.Index(n.owners[:min(1, len(n.owners))], parent.UID) }
	slices.SortFunc(candidates, func(a, b node) int {
		return cmp.Or(distance(a)-distance(b), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	bestRank := -1
	for i := range candidates {
		n := &candidates[i]
		if w.visited[n.UID] || len(w.visited) >= maxVisited {
			continue
		}
		w.visited[n.UID] = true
		chain := w.through(n, depth)
		rank := 0
		for _, merit := range []bool{n.Condition != "", n.Revision == "" || strings.Contains(parent.Wants, n.Revision), failing(chain), !n.Deleting} {
			if rank *= 2; merit {
				rank++
			}
		}
		if rank > bestRank {
			best, bestRank = chain, rank
		}
	}
	return best
}

func (w *walk) through(n *node, depth int) []model.Link {
	link, below := n.link(), []model.Link(nil)
	if depth < maxDepth {
		below = w.best(n, w.children(n), depth+1)
	}
	if len(below) == 0 {
		_, podsVisible := w.Cluster.Current(podKind, types.NamespacedName{})
		link.Opaque = readiness.HasPods(kindOf(&n.Object)) && !podsVisible && n.Condition != model.Unattended && !n.Deleting
		if w.Warning != nil && n.Condition != model.Failing && n.Condition != "" {
			explain(&link, w.Warning(n.UID))
		}
	}
	return append([]model.Link{link}, below...)
}

// explain adds a Warning Event. Two kinds tell of a failure that the object's status does not show.
func explain(link *model.Link, warning string) {
	if warning != "" {
		link.Reason += "; " + warning
	}
	cannotMount := strings.HasPrefix(warning, "event FailedMount") && strings.HasPrefix(link.Reason, "ContainerCreating")
	if link.Condition == model.Waiting && (cannotMount || strings.HasPrefix(warning, "event FailedCreate:") || warning == "event FailedCreate") {
		link.Condition = model.Failing
	}
}

func failing(chain []model.Link) bool {
	return slices.ContainsFunc(chain, func(l model.Link) bool { return l.Condition.IsFailure() })
}

// Below gives the chain from an object down to what holds it up, the object first. That has no reason where
// it is at rest, or of a kind that the Cluster does not show. The chain is nil where the object is gone.
func (c *Config) Below(o model.Object) []model.Link {
	top := node{Object: o}
	if found, visible := c.refresh(&top); visible && !found {
		return nil
	}
	return (&walk{Config: c, visited: map[string]bool{top.UID: true}}).through(&top, 0)
}
