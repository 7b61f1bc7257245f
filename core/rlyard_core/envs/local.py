"""Environments in this process, stepped one after another."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import IO, Any

from rlyard_core.arrays import Array, State
from rlyard_core.envs.attributes import find_setter
from rlyard_core.envs.batch import EnvBatch, EnvFacts, Episode, Purpose
from rlyard_core.envs.buffers import QuickViews, StepBuffers
from rlyard_core.envs.closing import close_envs
from rlyard_core.envs.info import keys_in
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.saving import OwnStateSaver, ReplaySaver, choose_saver
from rlyard_core.envs.sources import source_of
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.envs.sources.vector import VectorSource
from rlyard_core.envs.timeouts import limit_calls
from rlyard_core.envs.vector import VectorBatch
from rlyard_core.envs.wrappers import picture_of, wrapper_names
from rlyard_core.spaces import Spaces


def open_here(plan: BatchPlan, spaces: Spaces | None, stack: IO[bytes] | None = None) -> EnvBatch:
    """With a file for the `stack`, a step that hangs ends this process."""
    envs = [plan.make()]
    try:
        source = source_of(envs[0])
        if issubclass(source, VectorSource):
            return VectorBatch(plan, spaces, source(envs[0]), stack)
        spaces = spaces or source.spaces_of(envs[0], plan.spec, plan.options)
        envs.extend(plan.make() for _ in plan.copies[1:])
        return LocalBatch(plan, spaces, source, envs, stack)
    except BaseException:
        close_envs(envs)
        raise


class LocalBatch(EnvBatch):
    def __init__(
        self,
        plan: BatchPlan,
        spaces: Spaces,
        source: type[EnvSlot],
        envs: list[Any],
        stack: IO[bytes] | None,
    ) -> None:
        self.purpose, self.spaces = plan.purpose, spaces
        self.attributes = dict(plan.attributes)
        self._plan, self._source, self._envs = plan, source, envs
        self.buffers = StepBuffers.of(spaces, len(envs))
        self._views = QuickViews(self.buffers, spaces)
        self._playing: list[EnvSlot] = []
        self._resting: list[EnvSlot] = []  # Their episodes have ended, and the others' go on.
        self._join()
        if stack:
            for slot in self._slots:
                limit_calls(slot, plan.spec, stack)

    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        self._restore_attributes(saved)
        self._playing, self._resting = self._slots[: len(seeds)], []
        if saved and saved.get("envs") and self._restore(saved):
            return True
        for slot, seed in zip(self._playing, seeds, strict=True):
            self._begin_episode(slot, seed)
        return saved is None and self.why_unsaved() is None

    def step(self, actions: Array) -> dict[int, Episode]:
        chosen, views = self.spaces.actions.split(actions), self._views
        views.clear_flags()
        over = [slot for slot in self._playing if slot.step(chosen)]
        if not views.are_successors_finite():
            for slot in self._playing:
                slot.check_finite()
        for slot in self._resting:
            slot.rest()

        self._saver.after_step(actions)
        views.show_successors()
        episodes = {}
        for slot in over:
            episodes[slot.index] = slot.report()
            if self.purpose is Purpose.TRAINING:
                self._begin_episode(slot)
                continue
            self._playing.remove(slot)
            if self.purpose is Purpose.FINISHING:
                self._resting.append(slot)
                slot.rows.present.fill(False)
        return episodes

    def close(self) -> None:
        envs, self._envs = self._envs, []
        close_envs(envs)

    def reopen(self) -> None:
        self._envs.extend(self._plan.make() for _ in self._plan.copies)
        self._join()

    def set_attribute(self, name: str, value: Any) -> None:
        find_setter(self._slots[0].env, name)
        self.attributes[name] = deepcopy(value)

    def turn_to(self, purpose: Purpose) -> None:
        self.purpose = purpose
        cut_at = self._plan.spec.max_training_episode_steps if purpose.is_learned_from else None
        for slot in self._slots:
            slot.cut_at = cut_at or math.inf

    def unfinished(self) -> dict[int, Episode]:
        return {slot.index: slot.report() for slot in self._playing}

    def raw_observations(self) -> dict[int, Any]:
        return {row: each for slot in self._playing for row, each in slot.raw_observations()}

    def facts(self) -> EnvFacts:
        env = self._slots[0].env
        return EnvFacts(
            time_limit=getattr(getattr(env, "spec", None), "max_episode_steps", None),
            wrappers=wrapper_names(env),
            has_own_state=isinstance(self._saver, OwnStateSaver),
            is_stock=isinstance(self._saver, ReplaySaver),
            is_one_per_process=bool((getattr(env, "metadata", None) or {}).get("one_per_process")),
        )

    def why_unsaved(self) -> str | None:
        return self._saver.why_unsaved

    def state(self) -> State:
        return {  # Checkpoints fix these keys.
            "envs": None if self._resting else self._saver.save(),
            "tables": [slot.state() for slot in self._slots],
            "board": self.buffers._asdict(),
            **self._attributes_state(),
        }

    def own_states(self) -> list[Any] | None:
        return self._saver.save() if isinstance(self._saver, OwnStateSaver) else None

    def restore_own_states(self, saved: list[Any]) -> bool:
        for slot in self._slots:
            slot.forget_attributes()  # A state may hold other values of them.
        return self._saver.restore(saved, None)

    def info_keys(self) -> set[str]:
        tallies = (tally for slot in self._slots for tally in slot.tallies)
        return {key for tally in tallies for key in keys_in(tally.latest)}

    def render(self) -> tuple[Array, float | None]:
        env = self._slots[0].env
        return picture_of(env), getattr(env, "metadata", {}).get("render_fps")

    def _join(self) -> None:
        """Give each copy its rows of the buffers."""
        plan = self._plan
        self._slots = [
            self._source(env, plan.spec, self.spaces, self.buffers, index, f"{plan.noun} {number}")
            for index, (env, number) in enumerate(zip(self._envs, plan.copies, strict=True))
        ]
        for slot in self._slots:
            slot.options = plan.options
        self._saver = choose_saver(self._slots, self.spaces)
        self._saver.is_quiet = plan.purpose is Purpose.TRIAL  # It reports a failure in its own way.
        self.turn_to(self.purpose)

    def _begin_episode(self, slot: EnvSlot, seed: int | None = None) -> None:
        if self.attributes:
            slot.set_attributes(self.attributes)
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
