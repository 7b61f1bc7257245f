"""Projects."""

from rlyard.wire.transport import Transport


class Projects:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
