selectors:
  server:
    environment: dev
status:
  host: pg-orders-dev-83e2c6e68b38.postgresql.svc
  message: A small server in dev, with 1Gi of storage
  passwordCommand: kubectl exec -n postgresql pg-orders-dev-83e2c6e68b38-0 -c postgresql
    -- cat /var/lib/postgresql/data/password
  port: 5432
  storage: 1Gi
