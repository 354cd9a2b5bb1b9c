# Lets deploy/collector use the config in this folder, since kustomize reads no file outside its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: collector
    files: [otelcol.yaml]
