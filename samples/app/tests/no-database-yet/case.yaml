description: The service waits until the database that was requested has an address.
request: ../../request.yaml
snapshot: false
expect:
  waiting: The database has no address yet
  files: [database/database.yaml]
