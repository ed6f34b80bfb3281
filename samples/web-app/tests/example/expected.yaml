selectors:
  web:
    environment: dev
status:
  address: 10.96.0.7
  message: 2 of 2 pods are available
  url: http://storefront.example.com
