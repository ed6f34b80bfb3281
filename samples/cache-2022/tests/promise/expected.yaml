selectors:
  static:
    environment: dev
