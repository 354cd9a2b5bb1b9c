package fieldpath

// Itself is the key of a list whose entries are their own names.
const Itself = "."

// structuralKeys gives the field that names an entry, by the list's parent and its own name. A
// list that is not here may be named by a user's value, so its entries are shown by index.
var structuralKeys = func() map[[2]string]string {
	keys := map[[2]string]string{
		{"metadata", "finalizers"}:               Itself,
		{"metadata", "ownerReferences"}:          "uid",
		{"spec", "ports"}:                        "port",
		{"status", "containerStatuses"}:          "name",
		{"status", "initContainerStatuses"}:      "name",
		{"status", "ephemeralContainerStatuses"}: "name",
		{"", "webhooks"}:                         "name",
	}
	for _, podSpec := range []string{"spec", "podSpec"} {
		keys[[2]string{podSpec, "volumes"}] = "name"
		for _, containers := range []string{"containers", "initContainers", "ephemeralContainers"} {
			keys[[2]string{podSpec, containers}] = "name"
			keys[[2]string{containers, "env"}] = "name"
			keys[[2]string{containers, "volumeMounts"}] = "name"
			keys[[2]string{containers, "ports"}] = "containerPort"
		}
	}
	return keys
}()

// ListKey is the field that names the entries of the list at p, if a path may show it.
func (p Path) ListKey() string {
	last := len(p) - 1
	if last < 0 || p[last].Kind != Member {
		return ""
	}
	if p[last].Name == "conditions" && p[0].Name == "status" {
		return "type"
	}
	parent := ""
	switch {
	case last > 0 && p[last-1].Kind == Member:
		parent = p[last-1].Name
	case last > 1 && p[:last-1].ListKey() != "":
		parent = p[last-2].Name
	case last > 0:
		return ""
	}
	return structuralKeys[[2]string{parent, p[last].Name}]
}

// Entry is the step to entry i of a list whose entries have these values under key.
func Entry(key string, keys []string, i int) Step {
	switch key {
	case "":
		return Step{Kind: Index, Index: i}
	case Itself:
		return Step{Name: keys[i]}
	}
	return Step{Kind: Key, Name: key, Value: keys[i]}
}
