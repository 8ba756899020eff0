operators:
  - kind: Queue.example.com
    makes: StatefulSet
    name: "{name}-server"
    container: server
    copies:
      spec.size: replicas
      spec.resources: container.resources
      spec.placement.nodeSelector: pod.nodeSelector
    restarts: [spec.version]
    harmless: [spec.topics]
