"""What other systems are told: webhooks, the MLflow mirror and Prometheus."""
