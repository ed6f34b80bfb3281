workflow: promise
