apiVersion: db.reconciletrace.example/v1alpha1
kind: ComponentVersion
metadata:
  name: redis
spec:
  definitions: [redis]
  releases:
    - name: stable
      image: {{ .Values.image | quote }}
      notes: ""
