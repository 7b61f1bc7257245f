"""A service's projects, as the client reads and sets them."""

from datetime import date

from rlyard.wire.transport import Transport, encode, segment
from rlyard_schemas.records.projects import Project, ProjectList

_ALL = "/v1/projects"

Day = date | str | None


class Projects:
    """`Client.projects`. Hours count from `since` to `until`: UTC days, both included."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def list(self, *, since: Day = None, until: Day = None) -> list[Project]:
        return self._transport.call(ProjectList, "GET", _ALL, params=_period(since, until)).projects

    def get(self, name: str, *, since: Day = None, until: Day = None) -> Project:
        route = f"{_ALL}/{segment(name)}"
        return self._transport.call(Project, "GET", route, params=_period(since, until))

    def set(self, name: str, /, **settings: float | str | None) -> Project:
        """Change `weight`, `max_running_jobs`, `max_priority` or `keep_days`, and keep the others.

        None lifts a limit. This needs an admin of all projects.
        """
        route, body = f"{_ALL}/{segment(name)}", encode(settings)
        return self._transport.call(Project, "PATCH", route, content=body, repeatable=True)


def _period(since: Day, until: Day) -> dict[str, str]:
    return {name: str(day) for name, day in (("since", since), ("until", until)) if day}
