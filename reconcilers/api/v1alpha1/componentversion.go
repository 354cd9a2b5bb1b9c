package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Release is one version of a database. Like most Go API types it does not survive a round trip:
// an empty notes is dropped, and an absent resources comes back as {}.
type Release struct {
	Name      string                      `json:"name"`
	Image     string                      `json:"image"`
	Notes     string                      `json:"notes,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitempty"`
}

// ComponentVersionSpec lists the releases that some definitions can run.
type ComponentVersionSpec struct {
	// Definitions are prefixes of the compatible ComponentDefinitions' names.
	Definitions []string `json:"definitions"`
	// +listType=atomic
	Releases []Release `json:"releases"`
}

// ComponentVersion is a catalogue of releases, usually installed by a chart. The operator labels it
// with the compatible definitions, and holds its deletion while a set uses one of them.
// +kubebuilder:object:root=true
type ComponentVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ComponentVersionSpec `json:"spec"`
}

// ComponentVersionList is a list of ComponentVersions.
// +kubebuilder:object:root=true
type ComponentVersionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ComponentVersion `json:"items"`
}
