"""A study as the client hands it out."""

from collections.abc import Iterator

from rlyard.errors import StudyFailedError
from rlyard.handle import Handle
from rlyard.wire.polling import poll
from rlyard_schemas.studies import records
from rlyard_schemas.studies.records import Comparison, Curve, StudyState, Trial, TrialList


class Study(records.Study, Handle):
    """A study as it was when last fetched. Methods that fetch it again update it and return it."""

    _collection = "/v1/studies"

    def __repr__(self) -> str:
        return f"Study(id={self.id!r}, name={self.name!r}, state={self.state.value!r})"

    def watch(self, timeout: float | None = None) -> Iterator["Study"]:
        """Yield the study at least once a second, until it has finished.

        This rides out a restart of the service. Raises TimeoutError after `timeout` seconds.
        """
        return poll(self, self.refresh, timeout)

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Study":
        """Wait until it has finished. With `check`, a failure raises StudyFailedError.

        A study succeeds if any of its seeds does; `summary.failed` counts those that did not.
        """
        for _ in self.watch(timeout):
            pass
        if check and self.state == StudyState.FAILED:
            raise StudyFailedError(self)
        return self

    def cancel(self) -> "Study":
        """Stop it and its jobs."""
        return self._become("POST", "/cancel", repeatable=True)

    def delete(self, *, delete_jobs: bool = False) -> None:
        self._transport.fetch("DELETE", self._path, params={"delete_jobs": delete_jobs})

    def trials(self) -> list[Trial]:
        """Best first."""
        return self._call(TrialList, "GET", "/trials").trials

    def curve(
        self, metric: str | None = None, *, trial: int | None = None, max_points: int | None = None
    ) -> Curve:
        """A metric, by default the score, over the seeds of `summary` or of one trial."""
        params = {"metric": metric and str(metric), "trial": trial, "max_points": max_points}
        return self._call(Curve, "GET", "/curve", params=params)

    def compare(self, baseline: "Study | str") -> Comparison:
        """The probability that this study improves on another, given as itself or by its id."""
        other = baseline.strip() if isinstance(baseline, str) else baseline.id
        return self._call(Comparison, "GET", "/comparison", params={"baseline": other})
