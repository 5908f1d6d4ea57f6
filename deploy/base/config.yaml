apiVersion: v1
kind: ConfigMap
metadata: {name: podchurn, namespace: podchurn}
data:
  # Any flag can go here.
  podchurn.yaml: |
    qps: 1
    duration: 6h
