"""An SQLite database whose clock moves only when it is told to."""

from datetime import UTC, datetime

import sqlalchemy as sa

_EPOCH_AS_JULIAN_DAY = 2440587.5


class DatabaseClock:
    """It starts at midnight on 1 January 2030, UTC."""

    def __init__(self, store):
        self.now = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
        sa.event.listen(store.database._engine, "checkout", self._take_over)

    def _take_over(self, connection, record, _proxy):
        if record.info.get("clock") is not self:
            record.info["clock"] = self
            connection.create_function("julianday", 1, self._julian_day)

    def _julian_day(self, _):
        return self.now / 86400 + _EPOCH_AS_JULIAN_DAY
