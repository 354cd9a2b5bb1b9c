// Package v1alpha1 holds the reference operator's kinds. All of them are namespaced.
//
// +kubebuilder:object:generate=true
// +groupName=db.reconciletrace.example
package v1alpha1

//go:generate go tool -modfile=../../../tools/controller-gen/go.mod controller-gen object crd rbac:roleName=reference-operator paths=../../... output:crd:dir=../../manifests output:rbac:dir=../../manifests
