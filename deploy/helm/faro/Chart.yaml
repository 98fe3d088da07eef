apiVersion: v2
name: faro
description: Workers of the Faro shuffle service
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
