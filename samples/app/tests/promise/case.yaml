description: The Promise installs the PostgreSQL Promise, whose own cases cover its content.
workflow: promise
snapshot: false
expect:
  files: [static/app-dependencies.yaml, parts/postgresql.yaml]
