# podchurn runs here.
apiVersion: v1
kind: Namespace
metadata:
  name: podchurn
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Its pods go here, so that its right to make pods does not reach its own token or results.
apiVersion: v1
kind: Namespace
metadata:
  name: podchurn-load
  labels:
    pod-security.kubernetes.io/enforce: restricted
