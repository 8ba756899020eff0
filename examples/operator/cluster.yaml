apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b}}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: orders}
spec:
  size: 2
  version: "3.1"
  topics: [placed, paid]
  resources:
    requests: {memory: 2Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders-server
  ownerReferences: [{apiVersion: example.com/v1, kind: Queue, name: orders, controller: true}]
spec:
  replicas: 2
  selector: {matchLabels: {queue: orders}}
  template:
    metadata: {labels: {queue: orders}}
    spec:
      containers:
        - name: server
          image: example.com/queue:3.1
          resources: {requests: {memory: 2Gi}}
