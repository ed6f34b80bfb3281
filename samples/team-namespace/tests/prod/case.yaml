request: ../../request-prod.yaml
