package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MemberPlan says which members may be updated at the same time.
// +kubebuilder:validation:Enum=Serial;Parallel;BestEffortParallel
type MemberPlan string

// The member plans.
const (
	Serial             MemberPlan = "Serial"
	Parallel           MemberPlan = "Parallel"
	BestEffortParallel MemberPlan = "BestEffortParallel"
)

// InstanceSetSpec describes a replicated database.
type InstanceSetSpec struct {
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=256
	Replicas     int32 `json:"replicas"`
	InstanceSpec `json:",inline"`
	// OfflineInstances name members that keep their volumes but get no Pod.
	// Higher ordinals take their place.
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	OfflineInstances []string `json:"offlineInstances,omitempty"`
	// MaxUnavailable is how many members may be unavailable or in an update at once.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	MaxUnavailable int32 `json:"maxUnavailable,omitempty"`
	// MemberPlan narrows maxUnavailable. Serial updates one member at a time. Parallel (the default)
	// adds no limit. BestEffortParallel goes in stages: non-voters, half the followers, the rest,
	// the leader.
	MemberPlan MemberPlan `json:"memberPlan,omitempty"`
	// InstanceAPI has the set manage an Instance per member, which in turn manages the Pod.
	// +kubebuilder:default=false
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="instanceAPI cannot be changed; create another set"
	InstanceAPI bool `json:"instanceAPI,omitempty"`
}

// DesiredState says whether a member should have a Pod.
type DesiredState string

// The desired states.
const (
	Active  DesiredState = "Active"
	Offline DesiredState = "Offline"
	// Released is a member that was scaled away and still has a Pod.
	Released DesiredState = "Released"
)

// MemberStatus is the state of one member.
type MemberStatus struct {
	Name         string       `json:"name"`
	DesiredState DesiredState `json:"desiredState"`
	PodState     `json:",inline"`
}

// Ready is the condition of an InstanceSet whose Active members are all up to date and available,
// and of an Instance that is.
const Ready = "Ready"

// The reasons of a Ready condition.
const (
	ReasonConverged           = "Converged"
	ReasonProgressing         = "Progressing"
	ReasonDefinitionNotFound  = "DefinitionNotFound"
	ReasonMalformedConfigHash = "MalformedConfigHash"
	ReasonRecreateRefused     = "RecreateRefused"
	ReasonActionFailed        = "ActionFailed"
	ReasonWriteFailed         = "WriteFailed"
)

// InstanceSetStatus is the state of a set at ObservedGeneration.
type InstanceSetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=name
	Instances []MemberStatus `json:"instances,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// InstanceSet runs a database's members as Pods named "<set>-<ordinal>".
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 59",message="the name may have at most 59 characters"
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type InstanceSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              InstanceSetSpec   `json:"spec"`
	Status            InstanceSetStatus `json:"status,omitzero,omitempty"`
}

// InstanceSetList is a list of InstanceSets.
// +kubebuilder:object:root=true
type InstanceSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []InstanceSet `json:"items"`
}
