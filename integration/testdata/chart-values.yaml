# Every part of the chart is turned on.
image: registry.example.com/nativesandbox:1
imagePullSecrets: [{name: login}]
domain: sandboxes.example.com
registry: {repository: registry.example.com/snapshots, secret: login}
metrics: {podMonitors: true, labels: {team: blue}}
nodes:
  drainSeconds: 20
  tlsSecret: tls
  args: [--max-sandboxes=50]
  env: [{name: NATIVESANDBOX_SUBNET, value: 172.29.0.0/22}]
  nodeSelector: {sandboxes: "true"}
  tolerations: [{key: sandboxes, operator: Exists}]
routers:
  tlsSecret: tls
  service: {type: LoadBalancer, port: 443, annotations: {example.com/kind: internal}}
gateway:
  enabled: true
workflows:
  enabled: true
  args: [--allow-sandbox]
  code: {persistentVolumeClaim: {claimName: code}}
  storage: {className: fast}
