apiVersion: v2
name: redis-versions
version: 1.0.0
