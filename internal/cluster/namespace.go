package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/internal/history"
	"github.com/reconciletrace/reconciletrace/internal/object"
	"github.com/reconciletrace/reconciletrace/internal/readiness"
)

// readable is all that is ever listed, beside Events.
var readable = map[kschema.GroupKind]string{
	{Group: "apps", Kind: "Deployment"}: "deployments", {Group: "apps", Kind: "ReplicaSet"}: "replicasets",
	{Group: "apps", Kind: "StatefulSet"}: "statefulsets", {Group: "apps", Kind: "DaemonSet"}: "daemonsets",
	{Group: "batch", Kind: "Job"}: "jobs", {Kind: "Pod"}: "pods", {Kind: "PersistentVolumeClaim"}: "persistentvolumeclaims",
}

// namespace is a rollout.Cluster that lists each kind once, when it is first asked for.
type namespace struct {
	list     func(resource kschema.GroupVersionResource, fields string) (_ []client.Object, read bool)
	kinds    map[kschema.GroupKind]*listing
	warnings map[string]string
}

// listing is nil where a kind could not be read.
type listing struct {
	byName  map[string]client.Object
	byOwner map[string][]client.Object
}

func newNamespace(ctx context.Context, api dynamic.Interface, name string, note func(string)) *namespace {
	return &namespace{kinds: map[kschema.GroupKind]*listing{}, list: func(resource kschema.GroupVersionResource, fields string) (all []client.Object, read bool) {
		pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return api.Resource(resource).Namespace(name).List(ctx, opts)
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(item runtime.Object) error {
			all = append(all, item.(*unstructured.Unstructured))
			return nil
		})
		if apierrors.IsForbidden(err) {
			note(fmt.Sprintf("--cluster was not allowed to list %s in %s", resource.GroupResource(), name))
		} else if err != nil {
			note(fmt.Sprintf("--cluster could not list %s in %s: %v", resource.GroupResource(), name, err))
		}
		return all, err == nil
	}}
}

func (n *namespace) listing(kind kschema.GroupKind) *listing {
	found, asked := n.kinds[kind]
	if asked || readable[kind] == "" {
		return found
	}
	if all, read := n.list(kschema.GroupVersionResource{Group: kind.Group, Version: "v1", Resource: readable[kind]}, ""); read {
		found = &listing{map[string]client.Object{}, map[string][]client.Object{}}
		for _, obj := range all {
			found.byName[obj.GetName()] = obj
			for _, owner := range history.OwnerKeys(obj) {
				found.byOwner[owner] = append(found.byOwner[owner], obj)
			}
		}
	}
	n.kinds[kind] = found
	return found
}

func (n *namespace) Current(kind kschema.GroupKind, key types.NamespacedName) (client.Object, bool) {
	if found := n.listing(kind); found != nil {
		return found.byName[key.Name], true
	}
	return nil, false
}

func (n *namespace) Owned(kind kschema.GroupKind, owner string) []client.Object {
	if found := n.listing(kind); found != nil {
		return found.byOwner[owner]
	}
	return nil
}

func (*namespace) Kinds() []kschema.GroupKind {
	return slices.SortedFunc(maps.Keys(readable), func(a, b kschema.GroupKind) int { return cmp.Compare(a.Kind, b.Kind) })
}

func (n *namespace) warning(uid string) string {
	if n.warnings == nil {
		n.warnings = map[string]string{}
		events, _ := n.list(kschema.GroupVersionResource{Version: "v1", Resource: "events"}, "type=Warning")
		slices.SortFunc(events, func(a, b client.Object) int { return cmp.Compare(lastSeen(a), lastSeen(b)) })
		for _, event := range events {
			n.warnings[object.Of(event).Field("involvedObject").Field("uid").Text()] = readiness.Warning(object.Of(event))
		}
	}
	return n.warnings[uid]
}

// lastSeen is in RFC 3339, which sorts as text.
func lastSeen(event client.Object) string {
	fields := object.Of(event)
	return cmp.Or(fields.Field("series").Field("lastObservedTime").Text(), fields.Field("lastTimestamp").Text(), fields.Field("eventTime").Text())
}
