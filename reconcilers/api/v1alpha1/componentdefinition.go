package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Role is a part that a member can play.
type Role struct {
	Name string `json:"name"`
	// Voter is true where the role counts towards a quorum.
	Voter bool `json:"voter,omitempty"`
}

// Parameter is a setting that an OpsRequest may change.
type Parameter struct {
	// Config names the config that holds the parameter.
	Config string `json:"config"`
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-_.A-Za-z0-9]{0,62}$`
	Name    string `json:"name"`
	Default string `json:"default,omitempty"`
	// Static is true where the database reads the parameter only when it starts.
	Static bool `json:"static,omitempty"`
}

// ComponentDefinitionSpec describes a kind of database.
type ComponentDefinitionSpec struct {
	// Roles go from lowest to highest, which is the order of updates. The last is the leader.
	Roles []Role `json:"roles,omitempty"`
	// +listType=map
	// +listMapKey=config
	// +listMapKey=name
	Parameters []Parameter `json:"parameters,omitempty"`
	Policies   `json:",inline"`
}

// ComponentDefinition is what a database's vendor says about it.
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
type ComponentDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ComponentDefinitionSpec `json:"spec"`
}

// ComponentDefinitionList is a list of ComponentDefinitions.
// +kubebuilder:object:root=true
type ComponentDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ComponentDefinition `json:"items"`
}
