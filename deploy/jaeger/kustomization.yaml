apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workload.yaml]
configMapGenerator:
  - name: jaeger
    files: [jaeger.yaml]
