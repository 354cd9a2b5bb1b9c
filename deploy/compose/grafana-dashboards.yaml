apiVersion: 1
providers:
  - name: reconciletrace
    type: file
    options:
      path: /dashboards
