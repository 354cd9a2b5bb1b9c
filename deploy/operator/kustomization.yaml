# The reference operator, with tracing off.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reconciletrace
resources: [../../reconcilers/manifests, namespace.yaml, access.yaml, workload.yaml]
