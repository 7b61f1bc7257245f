"""One process that holds some of a batch's copies, seen from both sides."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlyard_core.arrays import State
from rlyard_core.envs.batch import EnvBatch
from rlyard_core.envs.local import open_here
from rlyard_core.envs.plan import FEW_COPIES, BatchPlan
from rlyard_core.envs.restarts import survivable
from rlyard_core.envs.timeouts import hang
from rlyard_core.errors import TrainingError, fault_of, reworded
from rlyard_core.runtime import descendants, seeding
from rlyard_core.runtime.children import Child, DeadChildError, Link, close_children
from rlyard_core.runtime.seeding import Stream
from rlyard_core.spaces import Spaces
from rlyard_schemas.errors import Fault

_LOOK_AT = {1, 2, 100, 10_000}


class EnvProcess:
    """Calls the methods of a batch in a child. After a failure, every call raises that again."""

    def __init__(self, plan: BatchPlan, spaces: Spaces | None) -> None:
        self.plan, self.spaces = plan, spaces
        self.launch()

    def launch(self) -> None:
        plan, spec = self.plan, self.plan.spec
        self._descendants, self._is_made = descendants.Descendants(), False
        self._answers = 0
        self._failure: TrainingError | None = None
        self._stack = tempfile.NamedTemporaryFile(prefix="rlyard-stack-")  # noqa: SIM115
        first, last = plan.copies[0], plan.copies[-1]
        whose = f"{plan.noun} {first}" if first == last else f"{plan.noun}s {first} to {last}"
        described = self.spaces and self.spaces.describe()
        plan = replace(plan, code=plan.code.with_registration(spec.id))
        arguments = plan, described, self._descendants.mark, self._stack.name
        needs_main = plan.code.needs_main(spec)
        self.child = Child(f"The process of {whose}", _serve, *arguments, needs_main=needs_main)

    def send(self, method: str, *arguments: Any) -> None:
        self.child.send((method, arguments))

    def receive(self) -> Any:
        if self._failure:
            raise self._failure
        try:
            if not self._is_made:
                self.child.receive()
                self._is_made = True
            answer = self.child.receive()
            self._note_answer()
            return answer
        except DeadChildError as death:
            self._failure = self._explained(death)
        except TrainingError as error:
            self._failure = error
        raise self._failure

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def discard(self) -> None:
        """After a failure: end it with all that it started, which may hold a licence."""
        close_processes([self])

    def _note_answer(self) -> None:
        """Looking takes milliseconds, and most solvers start early, so it is seldom done."""
        self._answers += 1
        if self.plan.spec.max_restarts and self._answers in _LOOK_AT:
            self._descendants.look(self.child.process.pid)

    def _explained(self, death: TrainingError) -> TrainingError:
        spec = self.plan.spec
        if not self._is_made:
            return reworded(death, after=FEW_COPIES)
        if stack := Path(self._stack.name).read_text(errors="replace"):
            return reworded(hang(spec, stack), before=f"{self.child.who}: ")
        return survivable(death, spec)


def close_processes(processes: Sequence[EnvProcess]) -> None:
    """One that closed properly may leave a daemon for other copies. The worker ends that later."""
    close_children([each.child for each in processes])
    for each in processes:
        if each._failure or each.child.process.exitcode:
            each._descendants.kill(each.child.process.pid)
        each._stack.close()


def _serve(link: Link, plan: BatchPlan, spaces: State | None, mark: str, stack_path: str) -> None:
    descendants.lead(mark)
    seeding.seed_globals(plan.seed, Stream.ENVS, plan.purpose.value, plan.copies[0])
    known = Spaces.from_description(spaces) if spaces else None
    with (
        Path(stack_path).open("wb") as stack_file,
        closing(open_here(plan, known, stack_file)) as envs,
    ):
        link.send(None)
        served = _Served(envs)
        try:
            while True:
                method, arguments = link.receive()
                link.send((getattr(served, method, None) or getattr(envs, method))(*arguments))
        except Exception as error:
            link.send(fault_of(error))  # Before closing, which may hang.
            raise


class _Served:
    """The calls that also carry the buffers, or this process's global generators."""

    def __init__(self, envs: EnvBatch) -> None:
        self._envs = envs

    def describe(self) -> State:
        return self._envs.spaces.describe()

    def start(self, seeds: list[int | None], saved: State | None) -> tuple[bool, list[bytes]]:
        if seeds and seeds[0] is not None:
            seeding.seed_restorable(seeds[0])
        is_exact = self._envs.start(seeds, saved)
        if saved:
            seeding.restore_globals(saved["global_generators"])
        return is_exact, self._contents()

    def step(self, actions: Any) -> tuple[Any, list[bytes]]:
        return self._envs.step(actions), self._contents()

    def set_attribute(self, name: str, value: Any) -> list[Fault]:
        """A refusal is returned, since raising would end this process and cost a restart."""
        try:
            self._envs.set_attribute(name, value)
        except TrainingError as error:
            return [error.fault]
        return []

    def state(self) -> State:
        return self._envs.state() | {"global_generators": seeding.global_states()}

    def _contents(self) -> list[bytes]:
        return [array.tobytes() for array in self._envs.buffers]
