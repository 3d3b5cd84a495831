apiVersion: v2
name: millrace
description: A durable message broker that Kafka clients use unchanged
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
