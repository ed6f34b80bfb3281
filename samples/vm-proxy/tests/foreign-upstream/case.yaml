expect:
  failure: which the proxy may not reach
