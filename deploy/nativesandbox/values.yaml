# docs/kubernetes.md says how to install this chart.

# Where you pushed what `make image` built, with a tag or a digest. Required.
image: ""
imagePullSecrets: []

# The Secret that holds the keys. The default is RELEASE-keys.
keysSecret: ""

# A sandbox's port is PORT-ID.DOMAIN. The default is the name that the client called.
domain: ""

# Snapshots and templates travel between nodes through this repository, given as HOST/REPO.
registry:
  repository: ""
  # A Secret of the type kubernetes.io/dockerconfigjson.
  secret: ""

metrics:
  # Needs the Prometheus Operator.
  podMonitors: false
  labels: {}

# Each part also takes more args and env for its container, and what places its pods.
nodes:
  # The state is in the folder NAMESPACE.RELEASE beneath this one of each machine.
  statePath: /var/lib/nativesandbox-nodes
  # Replacing a node's pod ends the processes of its sandboxes, so an upgrade leaves the moment to you.
  updateStrategy:
    type: OnDelete
  # How long a pod that is deleted drains before it ends.
  drainSeconds: 300
  # Sandboxes get the pod's name servers. With ClusterFirst they could look up every Service.
  dnsPolicy: Default
  # A Secret with tls.crt, tls.key and ca.crt, for the name RELEASE-nodes.NAMESPACE.svc. Routers then call by HTTPS.
  tlsSecret: ""
  args: []
  env: []
  # Sandboxes count towards the pod, so request what they are to have.
  resources:
    requests: {cpu: "1", memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

routers:
  replicas: 2
  service:
    type: ClusterIP
    port: 3000
    annotations: {}
  # A Secret with tls.crt and tls.key, for DOMAIN and *.DOMAIN.
  tlsSecret: ""
  args: []
  env: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

gateway:
  enabled: false
  replicas: 2
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  args: []
  env: []
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

workflows:
  enabled: false
  replicas: 2
  # Any source of a volume that has NAME/main.ts for each workflow, such as {persistentVolumeClaim: {claimName: code}}.
  code: {}
  # Each server keeps the files of its invocations' sandboxes on a volume, which must not be a network file system.
  storage:
    size: 10Gi
    className: ""
  args: []
  env: []
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
