"""What a supervisor and its job process say to each other: lines of JSON on a socket."""

import socket
from collections import deque
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Discriminator, TypeAdapter

from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.evaluations.records import PlayedEpisode
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import JobWarning, Summary


class Assignment(BaseModel):
    """To the job process, first."""

    kind: Literal["assignment"] = "assignment"
    spec: dict[str, Any]
    code: Path | None
    resume_from: Path | None
    start_from: Path | None
    save_to: Path
    stored: list[str]  # The replay files that need not be saved again.
    must_score: bool = False  # A study ranks its jobs by their final policies' scores.
    waits_for_space: bool = False  # If `save_to` is full, rather than leave it to another worker.


class CellOrder(BaseModel):
    """To the job process, instead of an assignment: play an evaluation's policy in a scenario."""

    kind: Literal["cell"] = "cell"
    request: dict[str, Any]
    policy: str
    scenario: str
    policy_file: Path | None
    code: Path | None
    network_code: Path | None  # If the policy's own network is not in `code`.


class ExportOrder(BaseModel):
    """To the job process, instead of an assignment."""

    kind: Literal["export"] = "export"
    policy: Path
    code: Path | None
    save_to: dict[bool, Path]  # One ONNX file for each value of `deterministic`.


class GpuTrial(BaseModel):
    """To the job process, instead of an assignment: find out whether torch can use the GPU."""

    kind: Literal["gpu_trial"] = "gpu_trial"


class Collected(BaseModel):
    """To the job process: `save_to` is free for the next checkpoint."""

    kind: Literal["collected"] = "collected"


class Installed(BaseModel):
    """The bundle's requirements are in place."""

    kind: Literal["installed"] = "installed"
    versions: dict[str, str]


class Compiling(BaseModel):
    """The kernels are being compiled, until a second of these says that they are done."""

    kind: Literal["compiling"] = "compiling"
    is_done: bool


class Started(BaseModel):
    kind: Literal["started"] = "started"
    resolved: dict[str, Any]
    device: str
    backend: str
    versions: dict[str, str]
    inexact_reason: str | None
    replay_bytes: int = 0  # What the replay buffer will grow to.


class Progress(BaseModel):
    kind: Literal["progress"] = "progress"
    step: int
    summary: Summary


class Measured(BaseModel):
    kind: Literal["measured"] = "measured"
    sample: Sample


class Checkpointed(BaseModel):
    """A checkpoint's files lie in `save_to`, but for replay files that an earlier one had."""

    kind: Literal["checkpointed"] = "checkpointed"
    step: int
    eval_return: float | None
    objective: float | None = None
    files: list[str]


class Filmed(BaseModel):
    """A video lies in this file, for the supervisor to store and delete."""

    kind: Literal["filmed"] = "filmed"
    step: int
    file: Path


class Played(BaseModel):
    """A cell's next episodes. With none, it only says that steps are being taken."""

    kind: Literal["played"] = "played"
    episodes: list[PlayedEpisode] = []
    warnings: list[JobWarning] = []


class Ended(BaseModel):
    """The last message. If it has not finished and has no fault, the job was asked to stop."""

    kind: Literal["ended"] = "ended"
    finished: bool = False
    fault: Fault | None = None
    why_stopped: str = "The worker stopped, and handed the job back."

    @classmethod
    def by(cls, code: FaultCode, message: str) -> Self:
        return cls(fault=Fault(code=code, message=message))


Order = Assignment | CellOrder | ExportOrder | GpuTrial
_Report = (
    Installed | Compiling | Started | Progress | Measured | Checkpointed | Filmed | Played | Ended
)
Message = Order | Collected | _Report
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Discriminator("kind")])


def encode(message: Message) -> bytes:
    return message.model_dump_json().encode() + b"\n"


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._partial = b""
        self._arrived: deque[Message] = deque()

    def send(self, message: Message) -> None:
        self.socket.sendall(encode(message))

    def read(self) -> list[Message]:
        """The messages that one read completes. Raises EOFError once the other side has gone."""
        try:
            data = self.socket.recv(1 << 16)
        except ConnectionResetError:
            data = b""
        if not data:
            raise EOFError
        *lines, self._partial = (self._partial + data).split(b"\n")
        return [_MESSAGE.validate_json(line) for line in lines]

    def receive(self) -> Message:
        """Wait for the next message."""
        while not self._arrived:
            self._arrived.extend(self.read())
        return self._arrived.popleft()
