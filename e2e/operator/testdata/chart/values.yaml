image: redis:8.0
