{{- if eq (empty .Values.credentialsSecret) (not .Values.insecure) }}
{{- fail "set credentialsSecret to a Secret that holds worker.toml, or else insecure=true, but not both" }}
{{- end }}
{{- $disks := until (int .Values.disks.count) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "faro.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "faro.name" . }}
  replicas: {{ .Values.workers }}
  # Workers do not depend on each other to start. An update still takes one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "faro.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "faro.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # Kubernetes would otherwise describe a service named faro in FARO_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - {{ include "faro.otherWorkersOnTheNode" . | indent 14 | trim }}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                {{- include "faro.otherWorkersOnTheNode" . | nindent 16 }}
          {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "faro.selector" . | nindent 14 }}
      containers:
        - name: worker
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - worker
            - "--listen={{ .Values.listenHost }}:{{ .Values.ports.data }}"
            - "--http={{ .Values.listenHost }}:{{ .Values.ports.http }}"
            - {{ printf "--memory=%s" .Values.memory | quote }}
            - --log-format=json
            {{- range $disks }}
            - --dir=/disk{{ . }}/faro
            {{- end }}
            {{- if .Values.registry }}
            - {{ printf "--registry=%s" .Values.registry | quote }}
            - --advertise=$(POD_NAME).{{ include "faro.service" . }}
            {{- else }}
            - --cluster={{ include "faro.service" . }}
            {{- end }}
            - {{ ternary "--insecure" "--credentials=/etc/faro/worker.toml" .Values.insecure }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: FARO_NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: FARO_ZONE
              {{- if .Values.zone }}
              value: {{ quote .Values.zone }}
              {{- else }}
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
              {{- end }}
          ports:
            - {name: data, containerPort: {{ .Values.ports.data }}}
            - {name: http, containerPort: {{ .Values.ports.http }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.startupSeconds 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            # 30 s for drivers to find a restarted worker before the next one stops. minReadySeconds would not do:
            # disruption budgets ignore it, and in many releases so does the update of a Parallel set.
            successThreshold: 7
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- range $disks }}
            - {name: disk{{ . }}, mountPath: /disk{{ . }}}
            {{- end }}
            {{- if .Values.credentialsSecret }}
            - {name: credentials, mountPath: /etc/faro, readOnly: true}
      volumes:
        - name: credentials
          secret:
            secretName: {{ quote .Values.credentialsSecret }}
            defaultMode: 0440
            {{- end }}
  volumeClaimTemplates:
    {{- range $disks }}
    - metadata: {name: disk{{ . }}}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $.Values.disks.size }}}}
        {{- with $.Values.disks.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
    {{- end }}
