selectors:
  namespace:
    environment: prod
status:
  message: Namespace team-default--checkout-prod in prod, with a medium quota
  namespace: team-default--checkout-prod
