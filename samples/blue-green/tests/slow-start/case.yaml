description: Traffic stays on the earlier release while the new one lacks a pod.
request: ../../request.yaml
snapshot: false
expect:
  status: {active: blue, switches: 0, image: "docker.io/nginxinc/nginx-unprivileged:1.27"}
