apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {PIN: "48151", CONF: "user=bob password=Part-LEAK-44q"}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: IMAGE
    command: ["login --pin=$(PIN) --pw=$(PASSWORD)"]
    env: [{name: PASSWORD, value: LEAKhunter}]
    envFrom: [{secretRef: {name: s}}]
