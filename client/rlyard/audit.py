"""The audit log."""

from rlyard.wire.transport import Transport


class AuditLog:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
