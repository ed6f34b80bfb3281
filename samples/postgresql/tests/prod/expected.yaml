selectors:
  server:
    environment: prod
status:
  host: pg-orders-prod-18ca53e89bee.postgresql.svc
  message: A medium server in prod, with 10Gi of storage
  passwordCommand: kubectl exec -n postgresql pg-orders-prod-18ca53e89bee-0 -c postgresql
    -- cat /var/lib/postgresql/data/password
  port: 5432
  storage: 10Gi
