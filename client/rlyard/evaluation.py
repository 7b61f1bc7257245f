"""An evaluation as the client hands it out."""

from collections.abc import Iterator
from typing import TypeVar

from rlyard.errors import EvaluationFailedError
from rlyard.handle import Handle
from rlyard.logs import read_logs
from rlyard.wire.polling import poll
from rlyard.wire.transport import lines_of
from rlyard_schemas.evaluations import records
from rlyard_schemas.evaluations.records import RETURN, Difference, Estimate, Result
from rlyard_schemas.records.jobs import JobState, LogLine

Row = TypeVar("Row", bound=Estimate)


class Evaluation(records.Evaluation, Handle):
    """An evaluation as last fetched. Methods that fetch it again update it and return it."""

    _collection = "/v1/evaluations"

    def __repr__(self) -> str:
        return f"Evaluation(id={self.id!r}, name={self.name!r}, state={self.state.value!r})"

    def watch(self, timeout: float | None = None) -> Iterator["Evaluation"]:
        """Yield it at least once a second until it has finished, or raise TimeoutError."""
        return poll(self, self.refresh, timeout)

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Evaluation":
        """Wait until it has finished. With `check`, a failure raises EvaluationFailedError.

        It succeeds if any policy has a result in any scenario. `failures` names the rest.
        """
        for _ in self.watch(timeout):
            pass
        if check and self.state == JobState.FAILED:
            raise EvaluationFailedError(self)
        return self

    def cancel(self) -> "Evaluation":
        return self._become("POST", "/cancel", repeatable=True)

    def delete(self) -> None:
        self._transport.fetch("DELETE", self._path)

    def result(self, policy: str, scenario: str | None = None, metric: str = RETURN) -> Result:
        """One of `results`. The scenario may be left out if there is only one."""
        return self._pick(self.results, "result", policy, scenario, metric)

    def difference(
        self, policy: str, scenario: str | None = None, metric: str = RETURN
    ) -> Difference:
        """One of `differences`: that policy minus the baseline."""
        return self._pick(self.differences, "difference", policy, scenario, metric)

    def episodes_csv(self) -> Iterator[str]:
        """The lines of a CSV file with every episode."""
        with self._transport.open("GET", f"{self._path}/episodes.csv") as response:
            yield from (line.decode() for line in lines_of(response))

    def logs(self, *, follow: bool = False) -> Iterator[LogLine]:
        """Every line so far. With `follow`, also those to come, until it has finished."""
        return read_logs(self._transport, self._path, self.watch() if follow else [self])

    def _pick(
        self, rows: list[Row], noun: str, policy: str, scenario: str | None, metric: str
    ) -> Row:
        if scenario is None and len(self.scenarios) > 1:
            raise LookupError(f"Name one of its scenarios: {', '.join(self.scenarios)}.")
        place = (str(policy), self.scenarios[0] if scenario is None else str(scenario))
        for row in rows:
            if (row.policy, row.scenario) == place and row.metric == metric:
                return row
        failures = (each for each in self.failures if (each.policy, each.scenario) == place)
        why = next((f" {each.error.message}" for each in failures), "")
        subject = f"{noun} of {metric} for {policy} in {place[1]}"
        raise LookupError(f"Evaluation {self.id} ({self.state}) has no {subject}.{why}")
