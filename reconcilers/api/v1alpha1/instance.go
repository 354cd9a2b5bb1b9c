package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Policy says how a change may reach a Pod.
// +kubebuilder:validation:Enum=StrictInPlace;PreferInPlace;ReCreate
type Policy string

// The policies.
const (
	StrictInPlace Policy = "StrictInPlace"
	PreferInPlace Policy = "PreferInPlace"
	ReCreate      Policy = "ReCreate"
)

// Policies can be set by a definition and by its user.
type Policies struct {
	// PodUpdatePolicy governs every change but images. StrictInPlace refuses a change that needs a new
	// Pod, PreferInPlace (the default) recreates only where it must, and ReCreate always does.
	// The definition's ReCreate wins over the user's policy; otherwise the user's wins.
	PodUpdatePolicy Policy `json:"podUpdatePolicy,omitempty"`
	// PodUpgradePolicy governs image changes, with the values of podUpdatePolicy.
	// The definition's ReCreate wins over the user's policy; otherwise the user's wins.
	// A change to the operator's own running tools, and nothing else, is always made in place.
	PodUpgradePolicy Policy `json:"podUpgradePolicy,omitempty"`
}

// Template is the part of a Pod that a user chooses.
type Template struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// +listType=map
	// +listMapKey=name
	InitContainers []Container `json:"initContainers,omitempty"`
	// Containers start with the database. One of them has a port named "agent".
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	Containers []Container `json:"containers"`
}

// Container is the part of a Pod's container that a user chooses.
type Container struct {
	Name      string                      `json:"name"`
	Image     string                      `json:"image"`
	Args      []string                    `json:"args,omitempty"`
	Ports     []corev1.ContainerPort      `json:"ports,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero,omitempty"`
}

// ConfigVersion names a state of the ConfigMap "<set>-<name>", by hash or by generation.
type ConfigVersion struct {
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`
	Name string `json:"name"`
	// Hash is observed by a Pod that has applied an equal one.
	// +kubebuilder:validation:MaxLength=64
	Hash string `json:"hash,omitempty"`
	// Generation is observed by a Pod that has applied it or a later one.
	// +kubebuilder:validation:Minimum=1
	Generation int64 `json:"generation,omitempty"`
}

// Config is a version that the Pods should have.
// +kubebuilder:validation:XValidation:rule="!has(self.hash) || !has(self.generation)",message="set hash or generation, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.hash) || self.hash.matches('^[0-9A-Za-z]{0,64}$')",message="a hash is at most 64 letters and digits"
type Config struct {
	ConfigVersion `json:",inline"`
	// Restart is true where only a new Pod can take this version.
	Restart bool `json:"restart,omitempty"`
}

// VolumeClaim gives each member a PersistentVolumeClaim, mounted at /<name>.
type VolumeClaim struct {
	Name string `json:"name"`
	// Storage can grow, where the storage class allows it.
	Storage          resource.Quantity `json:"storage"`
	StorageClassName *string           `json:"storageClassName,omitempty"`
}

// InstanceSpec describes one member of a set.
type InstanceSpec struct {
	// Definition names a ComponentDefinition in the same namespace.
	// +kubebuilder:validation:MinLength=1
	Definition string   `json:"definition"`
	Template   Template `json:"template"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Configs []Config `json:"configs,omitempty"`
	// +listType=map
	// +listMapKey=name
	VolumeClaims []VolumeClaim `json:"volumeClaims,omitempty"`
	Policies     `json:",inline"`
	// MinReadySeconds is how long a Pod is ready before it counts as available.
	// +kubebuilder:validation:Minimum=0
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
}

// CurrentState says whether a member has a Pod.
type CurrentState string

// The current states.
const (
	Present     CurrentState = "Present"
	Terminating CurrentState = "Terminating"
	Absent      CurrentState = "Absent"
)

// Health is independent of whether a member is up to date.
type Health struct {
	Ready bool `json:"ready"`
	// Available is true once the Pod has been ready for minReadySeconds, runs its
	// latest spec, and has a role if the definition has any.
	Available bool   `json:"available"`
	Failed    bool   `json:"failed,omitempty"`
	Role      string `json:"role,omitempty"`
}

// PodState is what was seen of a member's Pod.
type PodState struct {
	CurrentState    CurrentState `json:"currentState"`
	CurrentRevision string       `json:"currentRevision,omitempty"`
	UpdateRevision  string       `json:"updateRevision,omitempty"`
	// Configs are the versions that the Pod has applied.
	Configs []ConfigVersion `json:"configs,omitempty"`
	// UpToDate is true where nothing is left to change.
	UpToDate bool `json:"upToDate"`
	// StaleInit is true where the init containers' payload is old until the Pod is next recreated.
	StaleInit bool `json:"staleInit,omitempty"`
	Health    `json:",inline"`
}

// InstanceStatus is the state of an Instance at ObservedGeneration.
type InstanceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	PodState           `json:",inline"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Instance is one member of an InstanceSet that has the Instance API on. The set creates it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Up-to-date,type=boolean,JSONPath=`.status.upToDate`
// +kubebuilder:printcolumn:name=Role,type=string,JSONPath=`.status.role`
type Instance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              InstanceSpec   `json:"spec"`
	Status            InstanceStatus `json:"status,omitzero,omitempty"`
}

// InstanceList is a list of Instances.
// +kubebuilder:object:root=true
type InstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Instance `json:"items"`
}
