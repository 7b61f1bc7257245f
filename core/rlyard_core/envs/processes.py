"""Slow environments for training, shared out among processes that step into shared memory."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs.batch import EnvBatch, Episode, Purpose
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.local import LocalBatch
from rlyard_core.runtime import seeding
from rlyard_core.runtime.children import Child, Link, SharedArrays, close_children
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec


class ProcessBatch(EnvBatch):
    """A job's `num_envs` training copies, in a `LocalBatch` for each of `env.processes`."""

    def __init__(self, spec: EnvSpec, code: UserCode, spaces: Spaces) -> None:
        shared = SharedArrays()
        self.spaces, self.buffers = spaces, StepBuffers.of(spaces, spec.num_envs, shared.place)
        self._actions = shared.place(spaces.actions.empty(len(self.buffers.rewards)))
        shares = np.array_split(np.arange(spec.num_envs), min(spec.processes, spec.num_envs))
        self._shares = [range(share[0], share[-1] + 1) for share in shares]
        self._children = [
            Child(_name(share), _serve, spec, spaces, code, shared, share) for share in self._shares
        ]

    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        states = (saved or {}).get("processes", [])
        fits = len(states) == len(self._children)
        for index, (child, share) in enumerate(zip(self._children, self._shares, strict=True)):
            child.send(
                {"seeds": [seeds[i] for i in share], "saved": states[index] if fits else None}
            )
        exact = [child.receive()["exact"] for child in self._children]
        return all(exact) and (fits or saved is None)

    def step(self, actions: Array) -> dict[int, Episode]:
        self._actions[:] = actions
        return self._episodes("step")

    def unfinished(self) -> dict[int, Episode]:
        return self._episodes("unfinished")

    def state(self) -> State:
        return {"processes": self._ask("state")}

    def close(self) -> None:
        close_children(self._children)

    def _episodes(self, request: str) -> dict[int, Episode]:
        return {int(copy): each for part in self._ask(request) for copy, each in part.items()}

    def _ask(self, request: str) -> list[State]:
        for child in self._children:
            child.send({"request": request})
        return [child.receive() for child in self._children]


def _name(share: range) -> str:
    return f"The process of environments {share[0]} to {share[-1]}"


def _serve(
    link: Link, spec: EnvSpec, spaces: Spaces, code: UserCode, shared: SharedArrays, share: range
) -> None:
    first, count = (number * (spaces.agents or 1) for number in (share.start, len(share)))
    whole = StepBuffers.of(spaces, spec.num_envs, shared.attach)
    actions = shared.attach(spaces.actions.empty(len(whole.rewards)))[first : first + count]
    order, ours = link.receive(), whole.rows(first, count)
    seeding.seed_globals(order["seeds"][0])
    with closing(LocalBatch(spec, code, Purpose.TRAINING, share, spaces, buffers=ours)) as envs:
        link.send({"exact": envs.start(order["seeds"], order["saved"])})
        if order["saved"]:
            seeding.restore_globals(order["saved"]["global_generators"])
        while True:
            if (request := link.receive()["request"]) == "state":
                link.send(envs.state() | {"global_generators": seeding.global_states()})
            else:
                episodes = envs.step(actions) if request == "step" else envs.unfinished()
                link.send({str(share[index]): each for index, each in episodes.items()})
