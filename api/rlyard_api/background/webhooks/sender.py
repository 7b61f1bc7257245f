"""One attempt to post one message, signed as Standard Webhooks."""

import asyncio
import base64
import hmac
import socket
import ssl
import time
from collections.abc import Sequence
from functools import cache
from ipaddress import ip_address

import httpx

from rlyard_api.service.webhooks.targets import ADVICE, Address, Targets
from rlyard_schemas.errors import storable
from rlyard_schemas.records.webhooks import DeliveryAttempt
from rlyard_store.database import Row, as_datetime
from rlyard_store.integrations.webhooks import SECRET_PREFIX

TIMEOUT_SECONDS = 15.0
_CONNECT_SECONDS = 5.0


class _RefusedTargetError(Exception):
    pass


def resolve(host: str) -> list[Address]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [ip_address(address[0]) for *_, address in found]


def send(webhook: Row, delivery: Row, targets: Targets) -> DeliveryAttempt:
    now, status, error = time.time(), None, None
    body = delivery.body.encode()
    headers = _signed(webhook.secret, delivery.id, int(now), body)
    try:
        url = httpx.URL(webhook.url)
        addresses = _permitted(url.raw_host.decode(), targets)
        status = asyncio.run(
            asyncio.wait_for(_post(url, addresses, headers, body), TIMEOUT_SECONDS)
        )
    except TimeoutError:
        error = f"No answer in {TIMEOUT_SECONDS:g} s."
    except Exception as failure:  # Whatever it is, the history must show it.
        error = storable(str(failure) or type(failure).__name__)[:500]
    else:
        if not httpx.codes.is_success(status):
            hint = " Redirects are not followed." if httpx.codes.is_redirect(status) else ""
            error = f"The receiver answered {status}.{hint}"
    return DeliveryAttempt(time=as_datetime(now), status=status, error=error)


def _signed(secret: str, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": "rlyard",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


def _permitted(host: str, targets: Targets) -> list[Address]:
    found = resolve(host)
    if not (permitted := [address for address in found if targets.permits(host, address)]):
        raise _RefusedTargetError(f"{host} is at {found[0]}, which is not public. {ADVICE}.")
    return permitted


async def _post(
    url: httpx.URL, addresses: Sequence[Address], headers: dict[str, str], body: bytes
) -> int:
    """Connect to an address that was checked, since a second look-up might give another.

    A bare transport uses no proxy and follows no redirect. The answer's body is never read.
    """
    request = httpx.Request(
        "POST",
        url.copy_with(host=str(addresses[0])),
        headers=headers | {"host": url.netloc.decode()},
        content=body,
        extensions={
            "sni_hostname": url.raw_host.decode(),
            "timeout": {"connect": _CONNECT_SECONDS},
        },
    )
    try:
        async with httpx.AsyncHTTPTransport(verify=_authorities()) as transport:
            return (await transport.handle_async_request(request)).status_code
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(addresses) == 1:
            raise
    return await _post(url, addresses[1:], headers, body)


@cache
def _authorities() -> ssl.SSLContext:
    return httpx.create_ssl_context()
