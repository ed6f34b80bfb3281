expect:
  failure: spec.size
