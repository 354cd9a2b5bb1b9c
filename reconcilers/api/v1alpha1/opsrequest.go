package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OpsRequestSpec changes parameters of one config of one set.
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a request cannot be changed; create another"
type OpsRequestSpec struct {
	// +kubebuilder:validation:MinLength=1
	InstanceSet string `json:"instanceSet"`
	Config      string `json:"config"`
	// Parameters are new values by name. Naming a static parameter recreates the Pods.
	// +kubebuilder:validation:MinProperties=1
	Parameters map[string]string `json:"parameters"`
}

// Phase is how far a request has come.
type Phase string

// The phases. Succeed and Failed are final.
const (
	Pending Phase = "Pending"
	Running Phase = "Running"
	Succeed Phase = "Succeed"
	Failed  Phase = "Failed"
)

// Complete is the condition that explains a request's phase.
const Complete = "Complete"

// The reasons that a Complete condition has besides those of the set's Ready condition.
const (
	ReasonSetNotFound      = "InstanceSetNotFound"
	ReasonSuperseded       = "Superseded"
	ReasonUnknownConfig    = "UnknownConfig"
	ReasonUnknownParameter = "UnknownParameter"
)

// OpsRequestStatus is the progress of a request.
type OpsRequestStatus struct {
	Phase Phase `json:"phase,omitempty"`
	// SetGeneration is the set's first generation that holds the change.
	SetGeneration int64 `json:"setGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// OpsRequest reconfigures an InstanceSet. It is Running until every member is up to date.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Set,type=string,JSONPath=`.spec.instanceSet`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
type OpsRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              OpsRequestSpec   `json:"spec"`
	Status            OpsRequestStatus `json:"status,omitzero,omitempty"`
}

// OpsRequestList is a list of OpsRequests.
// +kubebuilder:object:root=true
type OpsRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OpsRequest `json:"items"`
}
