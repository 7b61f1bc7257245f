"""Several learners in step: each has a share of the environments, and all apply one gradient.

The first runs in this process. The others are children that do whatever it is asked to do.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path

import torch

from rlyard_core.algorithms.learner import Heartbeat, Learner, Setup
from rlyard_core.arrays import State, as_arrays, copy_into
from rlyard_core.files import TRAINING_STATE, parts_in, write_state
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime import seeding
from rlyard_core.runtime.children import Child, Link, close_children
from rlyard_core.runtime.peers import Group, PeerLostError
from rlyard_core.window import Window
from rlyard_schemas.checkpoints import STATE_FILE

_LAST_WORDS_SECONDS = 5.0


class DataParallelLearner:
    envs = None

    def __init__(
        self, build: Callable[[Setup], Learner], setup: Setup, checkpoint: Path | None
    ) -> None:
        self._window, self._stages, self._checkpoint = setup.window, setup.stages, checkpoint
        self._is_advancing = False  # If that is cut short, the others may wait for us for ever.
        theirs, ranks = replace(setup, window=Window()), range(1, setup.spec.resources.learners)
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="rlyard-learners-")
            folder = Path(stack.enter_context(scratch))
            groups = stack.enter_context(ExitStack())  # Ours ends after the others have gone.
            self._others = [Child(f"Learner {n}", _follow, build, theirs, folder, n) for n in ranks]
            stack.callback(lambda: close_children(self._others, self._is_advancing))
            self._gather()  # Meeting would wait for ever for one that failed to start.
            group = groups.enter_context(closing(_join(setup, folder, 0)))
            self._first = stack.enter_context(closing(build(replace(setup, peers=group))))
            self._resources = stack.pop_all()

    @property
    def step(self) -> int:
        return self._first.step

    def arrays(self) -> State:
        return self._first.arrays()

    def start(self, saved: State | None) -> str | None:
        reason, agent = self._first.start(saved), as_arrays(self.arrays())
        checkpoint = saved and str(self._checkpoint)
        self._broadcast({"checkpoint": checkpoint, "agent": agent, "stages": self._stages})
        return next(filter(None, [reason, *(answer["reason"] for answer in self._gather())]), None)

    def advance(self, rest_at: int, heartbeat: Heartbeat) -> None:
        self._broadcast({"rest_at": rest_at, "stages": self._stages})
        self._is_advancing = True
        with self._blaming_the_lost():
            self._first.advance(rest_at, heartbeat)
        self._is_advancing = False
        for totals in self._gather():
            self._window.merge(totals)

    def snapshot(self) -> Snapshot:
        return self._first.snapshot()

    def state(self) -> State:
        self._broadcast({})
        others = [TRAINING_STATE.read(Path(answer["file"])) for answer in self._gather()]
        return self._first.state() | {"others": others}

    def close(self) -> None:
        self._resources.close()

    def _broadcast(self, order: State) -> None:
        for other in self._others:
            other.send(order)

    def _gather(self) -> list[State]:
        return [other.receive() for other in self._others]

    @contextmanager
    def _blaming_the_lost(self) -> Iterator[None]:
        try:
            yield
        except PeerLostError:
            wait([other.pipe for other in self._others], _LAST_WORDS_SECONDS)
            for other in filter(Child.has_news, self._others):
                other.receive()
            raise


def _join(setup: Setup, folder: Path, rank: int) -> Group:
    if setup.device == "cuda":
        torch.cuda.set_device(rank)
    return Group(folder / "meeting", rank, setup.spec.resources.learners, setup.device)


def _follow(
    link: Link, build: Callable[[Setup], Learner], setup: Setup, folder: Path, rank: int
) -> None:
    link.send({})
    seeding.seed_globals(setup.seed, rank)
    setup = replace(setup, peers=_join(setup, folder, rank))
    with closing(build(setup)) as learner:
        order = link.receive()
        setup.stages.update(order["stages"])
        saved = None
        if order["checkpoint"]:
            whole = TRAINING_STATE.read(Path(order["checkpoint"], STATE_FILE))["learner"]
            saved = whole["others"][rank - 1]
            saved["agent"] = order["agent"] | (saved["agent"] or {})
        copy_into(learner.arrays(), order["agent"])
        link.send({"reason": learner.start(saved)})
        if saved:
            seeding.restore_globals(saved["global_generators"])
        while True:
            if order := link.receive():
                setup.stages.update(order["stages"])
                try:
                    learner.advance(order["rest_at"], heartbeat=lambda: None)
                except PeerLostError:
                    link.receive()  # The one that was lost is to blame, so stay quiet until closed.
                link.send(setup.window.take())
            else:
                link.send({"file": str(_save(learner, folder / str(rank)))})


def _save(learner: Learner, folder: Path) -> Path:
    """The weights are left out, since they are the first learner's too. A loss scale is not."""
    folder.mkdir(exist_ok=True)
    own = {"precision": learner.arrays()["precision"]}
    state = learner.state() | {"agent": own, "global_generators": seeding.global_states()}
    write_state(folder, state, parts_in(folder))
    return folder / STATE_FILE
