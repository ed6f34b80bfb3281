description: Traffic moves from an earlier release once the new one is available.
request: ../../request.yaml
snapshot: false
expect:
  status: {active: green, switches: 1, image: "docker.io/nginxinc/nginx-unprivileged:1.28"}
