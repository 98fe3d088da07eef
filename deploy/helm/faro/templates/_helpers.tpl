{{/* Short enough for the label in which a StatefulSet names its revision. */}}
{{- define "faro.name" -}}
{{- ternary .Release.Name (printf "%s-faro" .Release.Name) (contains "faro" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "faro.service" -}}
{{ include "faro.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.ports.data }}
{{- end }}

{{- define "faro.selector" -}}
app.kubernetes.io/name: faro
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "faro.metadata" -}}
name: {{ include "faro.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "faro.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "faro.otherWorkersOnTheNode" -}}
topologyKey: kubernetes.io/hostname
labelSelector:
  matchLabels:
    {{- include "faro.selector" . | nindent 4 }}
{{- end }}
