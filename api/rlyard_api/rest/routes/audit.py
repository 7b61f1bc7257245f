"""The audit log."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/audit", tags=["audit"])
