"""The route that reads the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from rlyard_api.rest.dependencies import Use
from rlyard_schemas.records.audit import AuditPage, AuditQuery

router = APIRouter(prefix="/v1/audit", tags=["audit"])


@router.get("")
def list_audit_entries(use: Use, query: Annotated[AuditQuery, Query()]) -> AuditPage:
    """Every change and who made it, newest first. This needs `admin`."""
    return use.audit.page(query)
