request: ../../request.yaml
