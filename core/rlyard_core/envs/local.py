"""Environments in this process, stepped one after another.

Gymnasium's vector environments are not used: they reset on the step after an ending, which leaves
a filler transition, and they swap in native classes for some ids.
"""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

from rlyard_core.arrays import Array, State
from rlyard_core.envs.batch import EnvBatch, Episode, Purpose
from rlyard_core.envs.buffers import QuickViews, StepBuffers
from rlyard_core.envs.factory import make_env
from rlyard_core.envs.info import keys_in
from rlyard_core.envs.saving import OwnStateSaver, choose_saver
from rlyard_core.envs.sources import source_of
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.envs.wrappers import picture_of
from rlyard_core.errors import USER_FAULTS, headline
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec

log = logging.getLogger(__name__)


class LocalBatch(EnvBatch):
    def __init__(
        self,
        spec: EnvSpec,
        code: UserCode,
        purpose: Purpose,
        copies: range,
        spaces: Spaces | None = None,
        kwargs: dict[str, Any] | None = None,
        buffers: StepBuffers | None = None,
    ) -> None:
        self._purpose = purpose
        who = "evaluation environment" if purpose is Purpose.EVALUATION else "environment"
        cut_at = spec.max_training_episode_steps if purpose is Purpose.TRAINING else None
        with ExitStack() as stack:
            envs = []
            for _ in copies:
                envs.append(make_env(spec, code, **kwargs or {}))
                stack.callback(_close, envs[-1])
            source = source_of(envs[0])
            self.spaces = spaces = spaces or source.spaces_of(envs[0], spec)
            self.buffers = buffers = buffers or StepBuffers.of(spaces, len(envs))
            self._slots = [
                source(env, spec, spaces, buffers, index, f"{who} {copies[index]}", cut_at)
                for index, env in enumerate(envs)
            ]
            self._saver = choose_saver(self._slots, spaces)
            self._closing = stack.pop_all()
        self._playing: list[EnvSlot] = []
        self._views = QuickViews(buffers, spaces)
        self._saver.is_quiet = purpose is Purpose.TRIAL  # It reports a failure in its own way.
        self.has_own_state = isinstance(self._saver, OwnStateSaver)

    @property
    def why_unsaved(self) -> str | None:
        return self._saver.why_unsaved

    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        self._playing = self._slots[: len(seeds)]
        if saved and saved.get("envs") and self._restore(saved):
            return True
        for slot, seed in zip(self._playing, seeds, strict=True):
            self._begin_episode(slot, seed)
        return saved is None and self.why_unsaved is None

    def step(self, actions: Array) -> dict[int, Episode]:
        chosen, views = self.spaces.actions.split(actions), self._views
        views.clear_flags()
        over = [slot for slot in self._playing if slot.step(chosen)]
        if not views.are_successors_finite():
            for slot in self._playing:
                slot.check_finite()

        self._saver.after_step(actions)
        views.show_successors()
        episodes = {}
        for slot in over:
            episodes[slot.index] = slot.report()
            if self._purpose is Purpose.TRAINING:
                self._begin_episode(slot)
            else:
                self._playing.remove(slot)
        return episodes

    def close(self) -> None:
        self._closing.close()

    def unfinished(self) -> dict[int, Episode]:
        return {slot.index: slot.report() for slot in self._playing}

    def state(self) -> State:
        return {  # Checkpoints fix these keys.
            "envs": self._saver.save(),
            "tables": [slot.state() for slot in self._slots],
            "board": self.buffers._asdict(),
        }

    def own_states(self) -> list[Any] | None:
        return self._saver.save() if self.has_own_state else None

    def restore_own_states(self, saved: list[Any]) -> bool:
        return self._saver.restore(saved, None)

    def info_keys(self) -> set[str]:
        tallies = (tally for slot in self._slots for tally in slot.tallies)
        return {key for tally in tallies for key in keys_in(tally.latest)}

    def time_limit(self) -> int | None:
        return getattr(getattr(self._slots[0].env, "spec", None), "max_episode_steps", None)

    def wrappers(self) -> list[type]:
        env, found = self._slots[0].env, []
        while isinstance(env, gym.Wrapper):
            found.append(type(env))
            env = env.env
        return found

    def render(self) -> tuple[Array, float | None]:
        env = self._slots[0].env
        return picture_of(env), getattr(env, "metadata", {}).get("render_fps")

    def _begin_episode(self, slot: EnvSlot, seed: int | None = None) -> None:
        self._saver.before_reset(slot, seed)
        slot.reset(seed)

    def _restore(self, saved: State) -> bool:
        if saved["board"]["observations"].shape != self.buffers.observations.shape:
            return False
        for slot, state in zip(self._slots, saved["tables"], strict=True):
            slot.restore(state)
        if not self._saver.restore(saved["envs"], saved["board"]["observations"]):
            return False
        for name, array in self.buffers._asdict().items():
            array[:] = saved["board"][name]
        return True


def _close(env: Any) -> None:
    try:
        env.close()
    except USER_FAULTS as error:
        log.warning("close() of an environment failed with %s", headline(error))
