apiVersion: v1
kind: Service
metadata:
  {{- include "faro.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A worker that drains or is full is not ready, but reducers must still find it and fetch what it holds.
  publishNotReadyAddresses: true
  selector:
    {{- include "faro.selector" . | nindent 4 }}
  ports:
    - {name: data, port: {{ .Values.ports.data }}}
    - {name: http, port: {{ .Values.ports.http }}}
