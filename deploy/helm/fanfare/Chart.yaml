apiVersion: v2
name: fanfare
description: Mass private messages, chat, likes and counters over Kafka, MySQL and Redis
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
