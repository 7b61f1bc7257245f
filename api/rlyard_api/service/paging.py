"""Page tokens. Each names the last row that was shown, and the kind of list that it came from."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from rlyard_schemas.errors import invalid_parameter
from rlyard_store.database import Row


@dataclass(frozen=True)
class Pager:
    letter: bytes

    def start(self, token: str | None) -> int | None:
        """The serial that the page's rows come before."""
        if not token:
            return None
        try:
            raw = base64.urlsafe_b64decode(token)
        except ValueError:
            raw = b""
        if len(raw) != 9 or not raw.startswith(self.letter + b"\0"):
            raise invalid_parameter("page_token", "must be a next_page_token from an earlier page")
        return int.from_bytes(raw[1:])

    def cut(self, found: Sequence[Row], size: int) -> tuple[Sequence[Row], str | None]:
        """A page, and a token if more rows were found than fit on it."""
        if len(found) <= size:
            return found, None
        token = base64.urlsafe_b64encode(self.letter + found[size - 1].serial.to_bytes(8))
        return found[:size], token.decode()
