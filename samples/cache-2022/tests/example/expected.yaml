selectors:
  xaas:
    environment: dev
status:
  host: cache-6e87cbcc66f8.caches.svc
  message: Resource requested
