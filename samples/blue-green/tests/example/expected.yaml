status:
  active: blue
  image: docker.io/nginxinc/nginx-unprivileged:1.28
  message: Serving docker.io/nginxinc/nginx-unprivileged:1.28 from blue
  switches: 0
