"""Averaging metrics over a window of steps."""

from collections.abc import Mapping

Totals = dict[str, tuple[float, int]]


class Window:
    """The sum and count of each metric since the window last closed."""

    def __init__(self) -> None:
        self.totals: Totals = {}

    def add(self, values: Mapping[str, float], times: int = 1) -> None:
        totals = self.totals
        for name, value in values.items():
            total, count = totals.get(name, (0.0, 0))
            totals[name] = (total + times * value, count + times)

    def merge(self, others: Totals) -> None:
        for name, (more, times) in others.items():
            total, count = self.totals.get(name, (0.0, 0))
            self.totals[name] = (total + more, count + times)

    def take(self) -> Totals:
        totals, self.totals = self.totals, {}
        return totals

    def close(self) -> dict[str, float]:
        """Return the means, and start the next window."""
        return {str(name): total / count for name, (total, count) in self.take().items()}
