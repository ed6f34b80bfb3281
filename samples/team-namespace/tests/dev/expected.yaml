selectors:
  namespace:
    environment: dev
status:
  message: Namespace team-default--checkout-dev in dev, with a small quota
  namespace: team-default--checkout-dev
