apiVersion: v2
name: troth
description: A framework for internal platforms on Kubernetes
type: application
version: "@VERSION@"
appVersion: "@VERSION@"
