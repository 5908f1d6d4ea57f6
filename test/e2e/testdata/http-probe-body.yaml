apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {PW: Zq9-LEAKME-77x}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: IMAGE
    command: [sh, -c, 'mkdir -p /tmp/w/cgi-bin; printf "#!/bin/sh\necho Status: 302 Found\necho Location: http://other.invalid/\necho\necho token=\$(echo $PW | rev) \$(hostname)-BODYWORDS\n" > /tmp/w/cgi-bin/h; chmod +x /tmp/w/cgi-bin/h; exec httpd -f -p 8080 -h /tmp/w']
    envFrom: [{secretRef: {name: s}}]
    volumeMounts: [{name: t, mountPath: /tmp}]
    readinessProbe: {httpGet: {port: 8080, path: /cgi-bin/h}, periodSeconds: 1}
  volumes: [{name: t, emptyDir: {}}]
