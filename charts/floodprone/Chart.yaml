apiVersion: v2
name: floodprone
description: Flood-susceptibility mapping as five gRPC services and a gateway, over Kafka and an S3 store
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
