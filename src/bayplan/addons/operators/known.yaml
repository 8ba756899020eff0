# What well-known operators copy from their resources. docs/addons/operators.md describes the format.
operators:
  # Prometheus Operator 0.93.0: pkg/prometheus/server/statefulset.go, pkg/prometheus/common.go
  - kind: Prometheus.monitoring.coreos.com
    makes: StatefulSet
    name: prometheus-{name}
    shards: spec.shards
    container: prometheus
    dialect: prometheus
    labels:
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/instance: "{name}"
      prometheus: "{name}"
      operator.prometheus.io/name: "{name}"
      operator.prometheus.io/shard: "{shard}"
    copies:
      <<: &monitoring
        spec.replicas: replicas
        spec.image: container.image
        spec.resources: container.resources
        spec.volumeMounts: container.volumeMounts
        spec.nodeSelector: pod.nodeSelector
        spec.affinity: pod.affinity
        spec.tolerations: pod.tolerations
        spec.topologySpreadConstraints: pod.topologySpreadConstraints
        spec.priorityClassName: pod.priorityClassName
        spec.schedulerName: pod.schedulerName
        spec.serviceAccountName: pod.serviceAccountName
        spec.securityContext: pod.securityContext
        spec.terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds
        spec.containers: pod.containers
        spec.initContainers: pod.initContainers
        spec.volumes: pod.volumes
        spec.podMetadata.labels: labels
        spec.podMetadata.annotations: annotations
        spec.minReadySeconds: workload.minReadySeconds
        spec.updateStrategy: workload.updateStrategy
      spec.thanos.resources: containers.thanos-sidecar.resources
      spec.storage.volumeClaimTemplate: claims.prometheus-{name}-db
    defaults: {replicas: 1, pod.terminationGracePeriodSeconds: 600}
    storage: restarts
    pausedBy: {spec.paused: true}
    restarts: [spec.version, spec.baseImage, spec.tag, spec.sha, spec.imagePullPolicy, spec.imagePullSecrets,
      spec.logLevel, spec.logFormat, spec.retention, spec.retentionSize, spec.externalUrl, spec.routePrefix,
      spec.enableFeatures, spec.enableAdminAPI, spec.enableRemoteWriteReceiver, spec.enableOTLPReceiver,
      spec.remoteWriteReceiverMessageVersions, spec.walCompression, spec.additionalArgs, spec.listenLocal,
      spec.portName, spec.web, spec.query, spec.rules, spec.thanos, spec.disableCompaction, spec.secrets,
      spec.configMaps, spec.allowOverlappingBlocks, spec.hostAliases, spec.dnsPolicy, spec.dnsConfig,
      spec.enableServiceLinks, spec.automountServiceAccountToken, spec.reloadStrategy,
      spec.maximumStartupDurationSeconds, spec.storage.emptyDir, spec.queryLogFile, spec.scrapeFailureLogFile]
    # They go into the configuration, which is reloaded in place.
    harmless: [spec.*Selector, spec.scrape*, spec.enforced*, spec.*Limit, spec.override*, spec.*Scheme,
      spec.*ExternalLabelName, spec.externalLabels, spec.evaluationInterval, spec.ruleQueryOffset,
      spec.alerting, spec.remoteWrite, spec.remoteRead, spec.otlp, spec.tsdb, spec.exemplars, spec.runtime,
      spec.additional*Configs, spec.apiserverConfig, spec.tracingConfig, spec.keepDroppedTargets,
      spec.arbitraryFSAccessThroughSMs, spec.ignoreNamespaceSelectors, spec.*xcludedFromEnforce*,
      spec.podTargetLabels, spec.serviceDiscoveryRole, spec.convertClassicHistogramsToNHCB,
      spec.persistentVolumeClaimRetentionPolicy]

  # pkg/alertmanager/statefulset.go. Each pod's arguments name all peers, so another count restarts them.
  - kind: Alertmanager.monitoring.coreos.com
    makes: StatefulSet
    name: alertmanager-{name}
    container: alertmanager
    dialect: prometheus
    labels:
      app.kubernetes.io/name: alertmanager
      app.kubernetes.io/instance: "{name}"
      alertmanager: "{name}"
    copies:
      <<: *monitoring
      spec.storage.volumeClaimTemplate: claims.alertmanager-{name}-db
    defaults: {replicas: 1, container.resources.requests.memory: 200Mi, pod.terminationGracePeriodSeconds: 120}
    storage: restarts
    pausedBy: {spec.paused: true}
    restarts: [spec.replicas, spec.version, spec.baseImage, spec.tag, spec.sha, spec.imagePullPolicy,
      spec.imagePullSecrets, spec.logLevel, spec.logFormat, spec.retention, spec.externalUrl, spec.routePrefix,
      spec.enableFeatures, spec.additionalArgs, spec.additionalPeers, spec.cluster*, spec.listenLocal,
      spec.forceEnableClusterMode, spec.portName, spec.web, spec.limits, spec.secrets, spec.configMaps,
      spec.hostAliases, spec.dnsPolicy, spec.dnsConfig, spec.enableServiceLinks,
      spec.automountServiceAccountToken, spec.storage.emptyDir, spec.alertmanagerConfiguration.templates]
    harmless: [spec.alertmanagerConfig*, spec.configSecret, spec.persistentVolumeClaimRetentionPolicy]

  # CloudNativePG 1.30.0: pkg/specs/pods.go, internal/controller/cluster_upgrade.go and cluster_scale.go
  - kind: Cluster.postgresql.cnpg.io
    makes: Pods
    container: postgres
    dialect: cloudnative-pg
    firstNumber: 1
    last: {cnpg.io/instanceRole: primary, role: primary}
    labels: {cnpg.io/cluster: "{name}", cnpg.io/podRole: instance}
    copies:
      spec.instances: replicas
      spec.imageName: container.image
      spec.resources: container.resources
      spec.affinity.nodeSelector: pod.nodeSelector
      spec.affinity.tolerations: pod.tolerations
      spec.affinity.nodeAffinity: pod.affinity.nodeAffinity
      spec.affinity.additionalPodAffinity: pod.affinity.podAffinity
      spec.affinity.additionalPodAntiAffinity: pod.affinity.podAntiAffinity
      spec.topologySpreadConstraints: pod.topologySpreadConstraints
      spec.priorityClassName: pod.priorityClassName
      spec.schedulerName: pod.schedulerName
      spec.stopDelay: pod.terminationGracePeriodSeconds
      spec.storage.pvcTemplate: claims.pgdata.spec
      spec.storage.size: claims.pgdata.size
      spec.storage.storageClass: claims.pgdata.class
      spec.walStorage.pvcTemplate: claims.pg-wal.spec
      spec.walStorage.size: claims.pg-wal.size
      spec.walStorage.storageClass: claims.pg-wal.class
    defaults: {replicas: 1, pod.terminationGracePeriodSeconds: 1800}
    storage: expands
    scale: true
    pausedBy: {metadata.annotations.cnpg.io/reconciliationLoop: disabled}
    restarts: [spec.env, spec.envFrom, spec.probes, spec.startDelay, spec.livenessProbeTimeout, spec.logLevel,
      spec.ephemeralVolumesSizeLimit, spec.monitoring.tls, metadata.annotations.kubectl.kubernetes.io/restartedAt]
    # A parameter that needs a restart gets one in place. The three of `affinity` are the dialect's.
    harmless: [spec.affinity.enablePodAntiAffinity, spec.affinity.topologyKey, spec.affinity.podAntiAffinityType,
      spec.description, spec.postgresql.parameters, spec.postgresql.pg_*, spec.postgresql.synchronous,
      spec.postgresql.syncReplicaElectionConstraint, spec.postgresql.shared_preload_libraries,
      spec.postgresql.ldap, spec.postgresql.enableAlterSystem, spec.postgresql.promotionTimeout,
      spec.m*SyncReplicas, spec.replicationSlots, spec.bootstrap, spec.superuserSecret,
      spec.enableSuperuserAccess, spec.certificates, spec.imagePull*, spec.serviceAccountTemplate,
      spec.smartShutdownTimeout, spec.switchoverDelay, spec.failoverDelay, spec.primaryUpdate*, spec.backup,
      spec.monitoring, spec.externalClusters, spec.managed, spec.enablePDB, spec.nodeMaintenanceWindow,
      spec.postgres?ID, spec.*torage.resizeInUseVolumes, spec.inheritedMetadata.annotations]

  # Strimzi 1.2.0: KafkaPool.java, WorkloadUtils.java, PodDisruptionBudgetUtils.java and KafkaRoller.java
  - kind: KafkaNodePool.kafka.strimzi.io
    makes: Pods
    parent: {kind: Kafka.kafka.strimzi.io, label: strimzi.io/cluster}
    owner: StrimziPodSet.core.strimzi.io
    name: "{parent}-{name}"
    container: kafka
    dialect: strimzi
    labels:
      strimzi.io/cluster: "{parent}"
      strimzi.io/name: "{parent}-kafka"
      strimzi.io/kind: Kafka
      strimzi.io/pool-name: "{name}"
    copies:
      spec.replicas: replicas
      spec.resources: container.resources
      spec.storage: claims
      spec.template.pod.metadata.labels: labels
      spec.template.pod.metadata.annotations: annotations
      spec.template.pod.affinity: pod.affinity
      spec.template.pod.tolerations: pod.tolerations
      spec.template.pod.topologySpreadConstraints: pod.topologySpreadConstraints
      spec.template.pod.priorityClassName: pod.priorityClassName
      spec.template.pod.schedulerName: pod.schedulerName
      spec.template.pod.securityContext: pod.securityContext
      spec.template.pod.terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds
      parent.spec.kafka.image: container.image
    storage: expands
    budgetsFollow: true
    pausedBy: {parent.metadata.annotations.strimzi.io/pause-reconciliation: "true"}
    restarts: [spec.template.pod.dns*, spec.template.pod.hostAliases, spec.template.pod.imagePullSecrets,
      spec.template.pod.enableServiceLinks,
      spec.jvmOptions, spec.roles, spec.template.kafkaContainer.env, parent.spec.kafka.version,
      parent.spec.kafka.jvmOptions, parent.spec.kafka.jmxOptions, parent.spec.kafka.listeners,
      parent.spec.kafka.config, parent.spec.kafka.authorization, parent.spec.kafka.*Probe,
      parent.spec.kafka.metricsConfig, parent.spec.kafka.template.kafkaContainer.env]
    harmless: [spec.template.perPod*, spec.template.podSet, spec.template.persistentVolumeClaim]

  # A cluster without node pools, as Strimzi ran them before 0.46. A pool inherits some of these fields.
  - &without-pools
    kind: Kafka.kafka.strimzi.io
    makes: Pods
    when: spec.kafka.replicas
    owner: StrimziPodSet.core.strimzi.io
    name: "{name}-kafka"
    container: kafka
    dialect: strimzi
    labels: {strimzi.io/cluster: "{name}", strimzi.io/name: "{name}-kafka", strimzi.io/kind: Kafka}
    copies:
      spec.kafka.replicas: replicas
      spec.kafka.image: container.image
      spec.kafka.resources: container.resources
      spec.kafka.storage: claims
      spec.kafka.template.pod.metadata.labels: labels
      spec.kafka.template.pod.metadata.annotations: annotations
      spec.kafka.template.pod.affinity: pod.affinity
      spec.kafka.template.pod.tolerations: pod.tolerations
      spec.kafka.template.pod.topologySpreadConstraints: pod.topologySpreadConstraints
      spec.kafka.template.pod.priorityClassName: pod.priorityClassName
      spec.kafka.template.pod.schedulerName: pod.schedulerName
      spec.kafka.template.pod.securityContext: pod.securityContext
      spec.kafka.template.pod.terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds
    storage: expands
    budgets: fixed
    budgetsLiftedBy: drain-cleaner
    budgetsFollow: true
    pausedBy: {metadata.annotations.strimzi.io/pause-reconciliation: "true"}
    restarts: [spec.kafka.version, spec.kafka.jvmOptions, spec.kafka.jmxOptions, spec.kafka.listeners,
      spec.kafka.config, spec.kafka.authorization, spec.kafka.*Probe, spec.kafka.metricsConfig,
      spec.kafka.template.kafkaContainer.env]
    harmless: [spec.kafka.metadataVersion, spec.kafka.logging, spec.kafka.quotas, spec.kafka.template.*Service,
      spec.kafka.template.*Route, spec.kafka.template.*Ingress, spec.kafka.template.serviceAccount,
      spec.maintenanceTimeWindows, spec.cl*Ca, metadata.annotations.strimzi.io/kraft,
      metadata.annotations.strimzi.io/node-pools]

  - <<: *without-pools
    when: spec.zookeeper.replicas
    name: "{name}-zookeeper"
    container: zookeeper
    labels: {strimzi.io/cluster: "{name}", strimzi.io/name: "{name}-zookeeper", strimzi.io/kind: Kafka}
    copies:
      spec.zookeeper.replicas: replicas
      spec.zookeeper.image: container.image
      spec.zookeeper.resources: container.resources
      spec.zookeeper.storage: claims
      spec.zookeeper.template.pod.affinity: pod.affinity
      spec.zookeeper.template.pod.tolerations: pod.tolerations
      spec.zookeeper.template.pod.topologySpreadConstraints: pod.topologySpreadConstraints
      spec.zookeeper.template.pod.priorityClassName: pod.priorityClassName
    restarts: [spec.zookeeper.config, spec.zookeeper.jvmOptions, spec.zookeeper.metricsConfig]

  # EntityOperator.java
  - kind: Kafka.kafka.strimzi.io
    makes: Deployment
    when: spec.entityOperator
    name: "{name}-entity-operator"
    container: topic-operator
    labels: {strimzi.io/cluster: "{name}", strimzi.io/name: "{name}-entity-operator", strimzi.io/kind: Kafka}
    copies:
      spec.entityOperator.topicOperator.resources: container.resources
      spec.entityOperator.userOperator.resources: containers.user-operator.resources
      spec.entityOperator.template.pod.affinity: pod.affinity
      spec.entityOperator.template.pod.tolerations: pod.tolerations
      spec.entityOperator.template.pod.priorityClassName: pod.priorityClassName
    defaults: {replicas: 1, workload.strategy.type: Recreate}
    pausedBy: {metadata.annotations.strimzi.io/pause-reconciliation: "true"}
    restarts: [spec.entityOperator.topicOperator, spec.entityOperator.userOperator]

  - kind: StrimziPodSet.core.strimzi.io
    scale: false

  # ECK 3.5.0: pkg/controller/elasticsearch/nodespec and pdb, pkg/controller/common/defaults/pod_template.go
  - kind: Elasticsearch.elasticsearch.k8s.elastic.co
    makes: StatefulSet
    each: spec.nodeSets
    name: "{name}-es-{item}"
    container: elasticsearch
    labels:
      common.k8s.elastic.co/type: elasticsearch
      elasticsearch.k8s.elastic.co/cluster-name: "{name}"
      elasticsearch.k8s.elastic.co/statefulset-name: "{name}-es-{item}"
    copies:
      spec.image: container.image
      item.count: replicas
      item.podTemplate: template
      item.resources: container.resources
      item.volumeClaimTemplates: claims
    defaults:
      replicas: 0
      container.resources: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
      claims: [{metadata: {name: elasticsearch-data}, spec: {resources: {requests: {storage: 1Gi}}}}]
      pod.terminationGracePeriodSeconds: 180
      pod.affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: "{name}"}}
    storage: expands
    budgetsFollow: true
    pausedBy: {metadata.annotations.eck.k8s.elastic.co/managed: "false"}
    restarts: [spec.version, spec.http, spec.transport, spec.secureSettings, item.config]
    harmless: [spec.auth, spec.remoteClusters, spec.serviceAccountName, spec.volumeClaimDeletePolicy,
      spec.revisionHistoryLimit, spec.updateStrategy]

  # pkg/controller/kibana/pod.go
  - kind: Kibana.kibana.k8s.elastic.co
    makes: Deployment
    name: "{name}-kb"
    container: kibana
    labels: {common.k8s.elastic.co/type: kibana, kibana.k8s.elastic.co/name: "{name}"}
    copies:
      spec.count: replicas
      spec.image: container.image
      spec.podTemplate: template
      spec.resources: container.resources
    defaults:
      replicas: 0
      container.resources: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
    pausedBy: {metadata.annotations.eck.k8s.elastic.co/managed: "false"}
    restarts: [spec.version, spec.config, spec.http, spec.secureSettings, spec.*Ref]
    harmless: [spec.serviceAccountName, spec.revisionHistoryLimit]
