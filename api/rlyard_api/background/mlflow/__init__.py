"""Mirroring each job as an MLflow run."""
