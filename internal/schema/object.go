package schema

// Object identifies a Kubernetes object. UID is empty where the object was never seen.
type Object struct {
	Group     string `attr:"rtrace.object.group" json:"group,omitempty"`
	Kind      string `attr:"rtrace.object.kind" json:"kind"`
	Namespace string `attr:"k8s.namespace.name" json:"namespace,omitempty"`
	Name      string `attr:"rtrace.object.name" json:"name"`
	UID       string `attr:"rtrace.object.uid" json:"uid,omitempty"`
}

// String gives "Pod default/db-0", or "Node n1".
func (o Object) String() string {
	switch {
	case o.Name == "":
		return o.Kind
	case o.Namespace == "":
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Named drops the UID, leaving what stays the same when an object is recreated.
func (o Object) Named() Object {
	o.UID = ""
	return o
}

// State is how far along one version of an object is.
type State struct {
	Generation int64 `attr:"rtrace.generation" json:"generation,omitempty"`
	// Observed is status.observedGeneration, or the Ready condition's where there is no such field.
	Observed int64 `attr:"rtrace.observed_generation" json:"observed,omitempty"`
	// Ready is the status of the Ready condition, empty where there is none.
	Ready    string `attr:"rtrace.ready" json:"ready,omitempty"`
	Deleting bool   `attr:"rtrace.deleting" json:"deleting,omitempty"`
}

// Behind reports whether the status describes an older generation than the spec.
func (s State) Behind() bool { return s.Observed > 0 && s.Observed < s.Generation }

// Op is what happened at a path.
type Op string

// The kinds of change.
const (
	Add     Op = "add"
	Remove  Op = "remove"
	Replace Op = "replace"
	// Reorder means that the list at the path holds its common entries in another order.
	Reorder Op = "reorder"
	// Truncated ends a list of changes that was cut short. Its path is empty.
	Truncated Op = "truncated"
)

// Change is one difference between two versions of an object.
//
// Paths read like this:
//
//	spec.replicas
//	metadata.annotations["config-hash"]
//	metadata.finalizers["example.com/cleanup"]
//	metadata.ownerReferences[uid=5f0c…]
//	status.conditions[type=Ready].status
//	spec.containers[name=db].args[2]
//
// An added or removed list entry is one change at the entry. Any other added or removed subtree is
// listed leaf by leaf, so that a path is the same whether or not its parent existed.
// metadata.resourceVersion, generation and managedFields are never listed.
type Change struct {
	Path string `json:"path"`
	Op   Op     `json:"op"`
	// Old and New are a JSON literal where the value may be recorded, otherwise "#" and a keyed
	// fingerprint. They are empty where the path is absent.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Manager owns the field after the change; for a removal, it owned the field before. It is
	// empty where managedFields do not say, and on our own additions and replacements.
	Manager string `json:"manager,omitempty"`
}

// Takeover is a field that a write took from another field manager.
type Takeover struct {
	Path string `json:"path"`
	From string `json:"from"`
	// Applied is true where From owned the field by server-side Apply, so that its next Apply of
	// another value conflicts.
	Applied bool `json:"applied,omitempty"`
	// Touched is true where the caller's code changed something at, above or below Path.
	Touched bool `json:"touched,omitempty"`
}

// Cause names the span of one of our own writes.
type Cause struct {
	Controller string `json:"controller,omitempty"`
	TraceID    string `json:"traceId"`
	SpanID     string `json:"spanId"`
}
