apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - db.reconciletrace.example_componentdefinitions.yaml
  - db.reconciletrace.example_componentversions.yaml
  - db.reconciletrace.example_instances.yaml
  - db.reconciletrace.example_instancesets.yaml
  - db.reconciletrace.example_opsrequests.yaml
  - role.yaml
