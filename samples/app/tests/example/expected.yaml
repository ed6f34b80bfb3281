selectors:
  database:
    environment: platform
  service:
    environment: dev
status:
  database: app-shop-5be479caf0c0
  host: app-shop-5be479caf0c0.apps.svc
  message: Served at app-shop-5be479caf0c0.apps.svc
