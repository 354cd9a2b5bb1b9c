package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group, and the prefix of the operator's keys.
const Group = "db.reconciletrace.example"

// The operator's keys in object metadata.
const (
	// Finalizer holds an object until what depends on it is gone.
	Finalizer = Group + "/cleanup"
	// SetLabel names the InstanceSet that an object belongs to.
	SetLabel = Group + "/set"
	// RevisionLabel is the revision that a Pod was created from.
	RevisionLabel = Group + "/revision"
	// RoleLabel is a Pod's role, written by the database's role probe.
	RoleLabel = Group + "/role"
	// ConfigHashAnnotation is a JSON object of a Pod's applied configs by name.
	ConfigHashAnnotation = Group + "/config-hash"
	// RestartAnnotation, changed in a template, recreates the Pods.
	RestartAnnotation = Group + "/restart"
	// StaleInitAnnotation marks a Pod whose init containers got new images after they ran.
	StaleInitAnnotation = Group + "/stale-init"
	// DefinitionsAnnotation lists the definitions that a ComponentVersion is compatible with.
	DefinitionsAnnotation = Group + "/definitions"
	// DefinitionLabelPrefix, followed by a name, labels a ComponentVersion with one of them.
	DefinitionLabelPrefix = "definition." + Group + "/"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&InstanceSet{}, &InstanceSetList{},
		&Instance{}, &InstanceList{},
		&OpsRequest{}, &OpsRequestList{},
		&ComponentDefinition{}, &ComponentDefinitionList{},
		&ComponentVersion{}, &ComponentVersionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
