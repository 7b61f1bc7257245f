"""Webhooks, their deliveries, and the MLflow mirror."""
