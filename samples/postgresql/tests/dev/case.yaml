request: ../../request-dev.yaml
