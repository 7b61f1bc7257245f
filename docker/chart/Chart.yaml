apiVersion: v2
name: rlyard
description: A reinforcement learning training service, on your own PostgreSQL, Redis and S3
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
