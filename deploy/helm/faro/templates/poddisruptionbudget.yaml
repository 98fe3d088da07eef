apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "faro.metadata" . | nindent 2 }}
spec:
  # Two workers may hold both copies of the same data.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "faro.selector" . | nindent 6 }}
