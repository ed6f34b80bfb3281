selectors:
  site:
    role: proxy
    zone: internal
status:
  message: http://shop.default.localhost:8080 in the zone internal
  url: http://shop.default.localhost:8080
