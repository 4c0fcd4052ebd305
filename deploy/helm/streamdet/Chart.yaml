apiVersion: v2
name: streamdet
description: Explained outliers from an Apache Kafka topic. One release runs one job.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
