"""Routes that manage API keys."""

from fastapi import APIRouter

from rlyard_api.rest.dependencies import Document, Id, TheService, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.records.keys import Key, KeyList, KeyRequest, NewKey
from rlyard_schemas.spec.validation import read_request

router = APIRouter(prefix="/v1/keys", tags=["keys"])

_EXAMPLE = {"name": "ci", "scopes": ["read", "write"], "project": "default"}


@router.post("", status_code=201, openapi_extra=document_body(KeyRequest, _EXAMPLE, required=True))
def create_key(use: Use, service: TheService, body: Document) -> NewKey:
    """From the first key on, every `/v1` call needs one. So make the first an admin key."""
    return use.operations.create_key(read_request(body, KeyRequest, service.limits))


@router.get("")
def list_keys(use: Use) -> KeyList:
    """Oldest first, with those that are revoked or expired, and without their secrets."""
    return use.operations.keys()


@router.delete("/{key_id}")
def revoke_key(use: Use, key_id: Id) -> Key:
    """It stops working at once, and for good."""
    return use.operations.revoke_key(key_id)
