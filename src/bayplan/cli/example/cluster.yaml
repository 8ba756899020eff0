# A made-up EKS cluster in three zones, written by a model. A dump of a real cluster is used in the same way.
# It has no Pods: bayplan makes them from the workloads.

# The node group "general" runs most things.
apiVersion: v1
kind: Node
metadata:
  name: general-a
  labels:
    kubernetes.io/hostname: general-a
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1a
    node.kubernetes.io/instance-type: m6i.xlarge
    eks.amazonaws.com/nodegroup: general
status:
  capacity: {cpu: "4", memory: 15155Mi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b
  labels:
    kubernetes.io/hostname: general-b
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1b
    node.kubernetes.io/instance-type: m6i.xlarge
    eks.amazonaws.com/nodegroup: general
status:
  capacity: {cpu: "4", memory: 15155Mi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c
  labels:
    kubernetes.io/hostname: general-c
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1c
    node.kubernetes.io/instance-type: m6i.xlarge
    eks.amazonaws.com/nodegroup: general
status:
  capacity: {cpu: "4", memory: 15155Mi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: "58"}
---
# The node group "data" is set aside for the database.
apiVersion: v1
kind: Node
metadata:
  name: data-a
  labels:
    kubernetes.io/hostname: data-a
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1a
    node.kubernetes.io/instance-type: r6i.large
    eks.amazonaws.com/nodegroup: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  capacity: {cpu: "2", memory: 15155Mi, pods: "29"}
  allocatable: {cpu: 1930m, memory: 14481Mi, pods: "29"}
---
apiVersion: v1
kind: Node
metadata:
  name: data-b
  labels:
    kubernetes.io/hostname: data-b
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1b
    node.kubernetes.io/instance-type: r6i.large
    eks.amazonaws.com/nodegroup: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  capacity: {cpu: "2", memory: 15155Mi, pods: "29"}
  allocatable: {cpu: 1930m, memory: 14481Mi, pods: "29"}
---
apiVersion: v1
kind: Node
metadata:
  name: data-c
  labels:
    kubernetes.io/hostname: data-c
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: us-east-1c
    node.kubernetes.io/instance-type: r6i.large
    eks.amazonaws.com/nodegroup: data
spec:
  taints: [{key: dedicated, value: data, effect: NoSchedule}]
status:
  capacity: {cpu: "2", memory: 15155Mi, pods: "29"}
  allocatable: {cpu: 1930m, memory: 14481Mi, pods: "29"}
---
# The cluster autoscaler may grow "general" to five nodes.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: kube-system}
data:
  status: |
    autoscalerStatus: Running
    nodeGroups:
      - name: eks-general-00000000-0000-0000-0000-000000000001
        health:
          status: Healthy
          minSize: 1
          maxSize: 5
          cloudProviderTarget: 3
          nodeCounts: {registered: {total: 3, ready: 3}}
      - name: eks-data-00000000-0000-0000-0000-000000000002
        health:
          status: Healthy
          minSize: 3
          maxSize: 3
          cloudProviderTarget: 3
          nodeCounts: {registered: {total: 3, ready: 3}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler, namespace: kube-system}
spec:
  replicas: 1
  selector: {matchLabels: {app: cluster-autoscaler}}
  template:
    metadata: {labels: {app: cluster-autoscaler}}
    spec:
      containers:
        - name: cluster-autoscaler
          image: registry.example/cluster-autoscaler:v1.34.0
          resources:
            requests: {cpu: 100m, memory: 600Mi}
          command: [./cluster-autoscaler, --cloud-provider=aws]
---
# What every cluster has.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: aws-node}}
  template:
    metadata: {labels: {app: aws-node}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: aws-node
          image: registry.example/amazon-k8s-cni:v1.20.0
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {app: kube-proxy}}
  template:
    metadata: {labels: {app: kube-proxy}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: kube-proxy
          image: registry.example/kube-proxy:v1.34.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: coredns}}
      containers:
        - name: coredns
          image: registry.example/coredns:v1.12.0
          resources:
            requests: {cpu: 100m, memory: 70Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns, namespace: kube-system}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: coredns}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
# The shop.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: shop}
spec:
  hard: {requests.cpu: "12", requests.memory: 40Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: web}}
      containers:
        - name: web
          image: registry.example/shop/web:2.3
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 6
  maxReplicas: 15
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: checkout}}
      containers:
        - name: checkout
          image: registry.example/shop/checkout:2.3
          resources:
            requests: {cpu: 500m, memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: checkout, namespace: shop}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: checkout}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {eks.amazonaws.com/nodegroup: data}
      tolerations: [{key: dedicated, value: data, effect: NoSchedule}]
      containers:
        - name: db
          image: registry.example/shop/db:16.4
          resources:
            requests: {cpu: "1", memory: 8Gi}
          volumeMounts: [{name: data, mountPath: /var/lib/db}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: gp3
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: db}}
