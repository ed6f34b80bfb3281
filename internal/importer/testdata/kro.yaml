apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: galleries.example.com
  labels: {owner: web}
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: Gallery
    shortNames: [gal]
    types:
      Room:
        name: string | required=true
        walls: integer | default=4
    spec:
      image: string | default=nginx
      rooms: "[]Room | default=[]"
      door:
        open: boolean | default=false
    status:
      address: http://${door.spec.clusterIP}
      ready: ${server.status.readyReplicas}
      rooms: ${size(rooms)}
  resources:
    - id: theme
      externalRef:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-theme"}
    - id: server
      readyWhen:
        - ${server.status.readyReplicas > 0}
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
          annotations:
            colour: ${theme.data.?colour.orValue("white")}
        spec:
          template:
            spec:
              containers:
                - {name: server, image: "${schema.spec.image}"}
    - id: rooms
      forEach:
        - room: ${schema.spec.rooms}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}-${room.name}"}
        data: {walls: "${string(room.walls)}"}
    - id: door
      includeWhen:
        - ${schema.spec.door.open}
      template:
        apiVersion: v1
        kind: Service
        metadata: {name: "${server.metadata.name}"}
        spec: {clusterIP: 10.0.0.1}
