"""A record that can fetch itself again: a job, a study or an evaluation."""

from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, PrivateAttr

from rlyard.wire.transport import Model, Transport, segment

Attached = TypeVar("Attached", bound="Handle")


class Handle(BaseModel):
    _collection: ClassVar[str]
    _transport: Transport = PrivateAttr()

    id: str

    def __str__(self) -> str:
        return repr(self)

    def refresh(self) -> Self:
        return self._become("GET", "")

    @property
    def _path(self) -> str:
        return f"{self._collection}/{segment(self.id)}"

    def _call(self, model: type[Model], method: str, route: str, **options: Any) -> Model:
        return self._transport.call(model, method, self._path + route, **options)

    def _become(self, method: str, route: str, **options: Any) -> Self:
        for name, value in self._call(type(self), method, route, **options):
            setattr(self, name, value)
        return self


def attach(handle: Attached, transport: Transport) -> Attached:
    handle._transport = transport
    return handle
