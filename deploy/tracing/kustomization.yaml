# The reference operator with tracing on, exporting through the Collector to Jaeger.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reconciletrace
resources: [../operator, ../collector, ../jaeger]
patches:
  - target: {kind: Deployment, name: operator}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --tracing-endpoint=http://collector:4317
