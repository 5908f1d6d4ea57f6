name: localhost-and-proxy
group: conformance
description: Two containers talk over localhost, and the API server reaches one through its proxy
upstream: Aggregator Should be able to support the 1.10 Sample API Server using the current Aggregator (its pod-level part only)
pod:
  containers:
    - name: backend
      command: [sh, -c, "mkdir /tmp/www && echo from the backend >/tmp/www/data && exec httpd -f -p 127.0.0.1:8081 -h /tmp/www"]
    - name: front
      command:
        - sh
        - -c
        - |
          mkdir /tmp/www
          until wget -q -O /tmp/www/data http://127.0.0.1:8081/data; do sleep 1; done
          exec httpd -f -p 8080 -h /tmp/www
      readinessProbe:
        httpGet: {path: /data, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
expect:
  containers:
    backend: {exit: never}
    front:
      exit: never
      ready: {becomes: true}
  actions:
    - {get: 8080/data, want: from the backend}
