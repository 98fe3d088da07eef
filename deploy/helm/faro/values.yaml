# Two copies need two workers, and a third keeps both while one restarts.
workers: 3

# What deploy/Dockerfile builds, under the name to which you pushed it.
image:
  repository: faro
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with the key worker.toml. All its keys appear in /etc/faro, and workers follow changes to them.
credentialsSecret: ""
# Runs without credentials: whoever reaches the pods can use, drain and watch the workers.
insecure: false

# zk://HOST:PORT/faro. Empty, clients find the workers through the service's name.
registry: ""

# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0
ports:
  data: 7700
  http: 7780

# The worker's --memory. Keep the container's limit above it: the rest is for connections and the page cache.
memory: 4GiB
resources:
  requests: {cpu: 2, memory: 5Gi}
  limits: {memory: 5Gi}

# Each worker's claims, with a --dir on each. Kubernetes lets none of this change after the install.
disks:
  count: 1
  size: 200Gi
  # Empty for the default class.
  storageClass: ""

# Empty takes each pod's topology.kubernetes.io/zone label, which Kubernetes copies from its node from 1.35 on.
zone: ""

# "required" gives each worker a node of its own. "preferred" lets them share when nodes are few.
antiAffinity: required

# A stopping worker writes its memory to disk. Allow `memory` divided by the disks' speed, plus 20 s.
terminationGracePeriodSeconds: 120

# How long a worker may take to read its files' indexes at a start.
startupSeconds: 600

# More flags of `faro worker`, such as ["--lease=10m"].
extraArgs: []

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
