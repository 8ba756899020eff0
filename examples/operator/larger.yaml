apiVersion: example.com/v1
kind: Queue
metadata: {name: orders}
spec:
  size: 2
  version: "3.1"
  topics: [placed, paid]
  resources:
    requests: {memory: 10Gi}
