"""The tables, as the latest migration leaves them. Times are seconds since the Unix epoch."""

# Tables refer to each other by name, so all must be declared before any is used.
from rlyard_store.tables import (
    artifacts,
    audit,
    backups,
    evaluations,
    integrations,
    jobs,
    metrics,
    operations,
    policies,
    projects,
    studies,
)

__all__ = [
    "artifacts",
    "audit",
    "backups",
    "evaluations",
    "integrations",
    "jobs",
    "metrics",
    "operations",
    "policies",
    "projects",
    "studies",
]
