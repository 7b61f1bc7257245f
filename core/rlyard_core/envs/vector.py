"""A batch that is one object, which steps all of its copies and resets them in its own way."""

from collections.abc import Sequence
from copy import deepcopy
from typing import IO, Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlyard_core.arrays import Array, State, detached
from rlyard_core.envs.answers import LARGEST_REWARD
from rlyard_core.envs.attributes import Attributes, changes, find_setter, unsettable
from rlyard_core.envs.batch import EnvBatch, EnvFacts, Episode, Purpose
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.closing import close_envs
from rlyard_core.envs.flags import HIDDEN_ENDING
from rlyard_core.envs.info import InfoTally, keys_in
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import survivable
from rlyard_core.envs.saving import lacks_state
from rlyard_core.envs.sources.slot import check_masks
from rlyard_core.envs.sources.vector import VectorSource
from rlyard_core.envs.timeouts import limit_calls
from rlyard_core.envs.wrappers import picture_of, wrapper_names
from rlyard_core.errors import USER_FAULTS, TrainingError, headline, unsupported
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_core.spaces.tree import MASK_KEY, assemble, mask_space
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.metrics import Metric


class VectorBatch(EnvBatch):
    """Every copy takes every step. The row of one that is not playing is a filler.

    With next-step autoreset, so is the step after an ending, which only resets the copy.
    """

    def __init__(
        self, plan: BatchPlan, spaces: Spaces | None, source: VectorSource, stack: IO[bytes] | None
    ) -> None:
        self.purpose, self._plan, self._source = plan.purpose, plan, source
        self._is_open, size = True, source.size
        if plan.options and not source.takes_options:
            message = f"{plan.spec.name} takes no reset options. Use kwargs instead."
            raise TrainingError.of(FaultCode.ENV_ERROR, message)
        source.options = plan.options
        self._shown: Any = None  # The observations that it returned last.
        if stack:
            limit_calls(source, plan.spec, stack)
        self.spaces = spaces or self._find_spaces()
        if self.spaces.batch != size:
            raise unsupported(f"{plan.spec.name} gave {self.spaces.batch} copies, and then {size}.")
        self.buffers = StepBuffers.of(self.spaces, size)
        self._totals, self._lengths = np.zeros(size), np.zeros(size, np.int64)
        self._playing = np.zeros(size, bool)
        metrics = plan.spec.named_info_metrics
        self._tallies = [InfoTally(metrics) for _ in range(size if metrics else 0)]
        self._can_save = all(hasattr(source.env, name) for name in ("get_state", "set_state"))
        self._save_failure: str | None = None
        self.attributes = dict(plan.attributes)
        self._applied: list[Attributes] = [{} for _ in range(size)]  # To each copy's episode.

    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        buffers = self.buffers
        self._playing[:] = np.arange(len(self._playing)) < len(seeds)
        self._restore_attributes(saved)
        if not seeds:
            return True
        applied = decode((saved or {}).get("applied")) or []
        for copy in range(len(self._applied)):
            self._apply(applied[copy] if copy < len(applied) else self.attributes, [copy])
        try:
            buffers.observations[:] = self._rows(self._source.reset(seeds[0]))
            buffers.starts[:], buffers.present[:] = True, self._playing
            self._check_masks()
        except USER_FAULTS as error:
            raise self._failure("reset", error) from error
        self._forget(np.arange(len(self._playing)))
        if saved and self._restore(saved):
            return True
        if saved and (applied or self._save_failure):  # It may have been left half restored.
            self.start(seeds)
        return saved is None and self._can_save

    def step(self, actions: Array) -> dict[int, Episode]:
        try:
            return self._step(actions)
        except USER_FAULTS as error:
            raise self._failure("step", error) from error

    def unfinished(self) -> dict[int, Episode]:
        return {copy: self._report(copy) for copy in np.flatnonzero(self._playing).tolist()}

    def raw_observations(self) -> dict[int, Any]:
        codec = self.spaces.observations
        columns = [part.read(self._shown) for part in codec.parts]
        return {
            copy: assemble(codec.space, (deepcopy(column[copy]) for column in columns))
            for copy in np.flatnonzero(self.buffers.present).tolist()
        }

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            close_envs([self._source.env])

    def reopen(self) -> None:
        self._source, self._is_open = type(self._source)(self._plan.make()), True
        self._source.options, self._applied = self._plan.options, [{} for _ in self._applied]

    def set_attribute(self, name: str, value: Any) -> None:
        """A copy that is reset within its last step gets the value just after that reset.

        An attribute of the whole batch changes for all copies when the next episode of any ends.
        """
        if self._is_open and not self._source.copies_have(name):
            find_setter(self._source.env, name)
        self.attributes[name] = deepcopy(value)

    def facts(self) -> EnvFacts:
        source = self._source
        return EnvFacts(
            time_limit=getattr(getattr(source.env, "spec", None), "max_episode_steps", None),
            wrappers=wrapper_names(source.env),
            has_own_state=self._can_save,
            has_fillers=source.mode is AutoresetMode.NEXT_STEP,
            lacks_autoreset_mode=source.is_mode_guessed,
        )

    def why_unsaved(self) -> str | None:
        return self._save_failure if self._can_save else lacks_state("batch", self._source.env)

    def state(self) -> State:
        return self._episodes_state() | self._attributes_state()

    def info_keys(self) -> set[str]:
        return {key for tally in self._tallies for key in keys_in(tally.latest)}

    def render(self) -> tuple[Array, float | None]:
        rate = getattr(self._source.env, "metadata", {}).get("render_fps")
        return picture_of(self._source), rate

    def _episodes_state(self) -> State:
        if not self._can_save:
            return {}
        try:
            own = encode(self._source.env.get_state())
        except Exception as error:
            self._save_failure = f"get_state() failed with {headline(error)}"
            return {}
        info = [tally.gathered for tally in self._tallies]
        applied = {"applied": encode(self._applied)} if self.attributes else {}
        return {"own": own, "arrays": self._arrays(), "info": info} | applied

    def _apply(self, wanted: Attributes, copies: list[int]) -> None:
        source = self._source
        for name, value in wanted.items():
            if not (stale := [n for n in copies if changes(self._applied[n], {name: value})]):
                continue
            setter = None if source.copies_have(name) else find_setter(source.env, name)
            try:
                setter(deepcopy(value)) if setter else source.set_attribute(name, value, stale)
            except USER_FAULTS as error:
                raise unsettable(name, f"{value!r:.100} gave {headline(error)}") from error
            for copy in range(source.size) if setter else stale:
                self._applied[copy][name] = value

    def _step(self, actions: Array) -> dict[int, Episode]:
        source, buffers, spaces = self._source, self.buffers, self.spaces
        acting = buffers.present.copy()
        if spaces.masks and not acting.all():  # Even a copy that nobody watches gets legal actions.
            actions = actions.copy()
            idle = buffers.observations[~acting]
            actions[~acting] = spaces.random_actions(idle, np.random.default_rng(0))
        if self.attributes and source.mode is AutoresetMode.NEXT_STEP:
            self._apply(self.attributes, np.flatnonzero(self._playing & ~acting).tolist())
        shown, paid, terminated, truncated = source.step(spaces.actions.decode(actions))
        rewards = np.where(acting, self._column(paid, "rewards", float), 0)
        if not (np.abs(rewards) < LARGEST_REWARD).all():
            raise ValueError("a reward is NaN, infinite or too large for float32")
        terminated = self._column(terminated, "terminations", bool)
        done = terminated | self._column(truncated, "truncations", bool)
        buffers.rewards[:] = rewards
        buffers.ended[:], buffers.terminated[:] = done | ~acting, terminated | ~acting
        self._totals += rewards
        self._lengths += acting
        for copy in np.flatnonzero(acting).tolist() if self._tallies else ():
            self._tallies[copy].add(source.info(copy))

        over = np.flatnonzero(done & acting)
        episodes = {copy: self._report(copy) for copy in over.tolist()}
        buffers.successors[:] = rows = self._rows(shown)
        if self.attributes and source.mode is not AutoresetMode.NEXT_STEP:
            self._apply(self.attributes, over.tolist())
        if source.mode is AutoresetMode.SAME_STEP:
            for copy, episode in episodes.items():
                if not self._recover_ending(copy):
                    episode[HIDDEN_ENDING] = 1.0
        elif source.mode is AutoresetMode.DISABLED and done.any():
            rows[done] = self._rows(source.reset(None, done))[done]
        buffers.observations[:] = rows
        self._move_on(acting, done, over)
        return episodes

    def _move_on(self, acting: Array, done: Array, over: Array) -> None:
        buffers = self.buffers
        self._forget(over)
        if self.purpose is not Purpose.TRAINING:
            self._playing[over] = False
        if self._source.mode is AutoresetMode.NEXT_STEP:
            buffers.starts[:] = self._playing & ~acting
            buffers.present[:] = self._playing & ~(done & acting)
        else:
            buffers.starts[:], buffers.present[:] = done, self._playing
        self._check_masks()

    def _recover_ending(self, copy: int) -> bool:
        """False if a time limit's last observation is hidden. The one before it then stands in."""
        buffers, codec = self.buffers, self.spaces.observations
        if (last := self._source.last_observation(copy)) is None:
            buffers.successors[copy] = buffers.observations[copy]
            return bool(buffers.terminated[copy])
        values = codec.read(last)[0]
        row = codec.rows(values)
        if self.spaces.masks:
            codec.masks(row)[:] = self._last_masks(copy, values)
        buffers.successors[copy] = row[0]
        return True

    def _last_masks(self, copy: int, values: list[Array]) -> Any:
        """A method cannot be asked once the copy is reset, so every action counts as legal."""
        codec = self.spaces.observations
        if self.spaces.masks == MaskSource.OBSERVATION and codec.mask_part:
            given = values[codec.parts.index(codec.mask_part)]
        else:
            given = self._source.info(copy).get(MASK_KEY)
        return given is None or self.spaces.read_masks(given, 1, may_be_empty=True)

    def _rows(self, observations: Any) -> Array:
        spaces, codec, size = self.spaces, self.spaces.observations, self._source.size
        self._shown = observations
        values, _ = codec.read(observations)
        if len(values[0]) != size:
            raise ValueError(f"it gave {len(values[0])} observations for {size} copies")
        rows = codec.rows(values)
        if spaces.masks:
            given = (
                values[codec.parts.index(codec.mask_part)]
                if spaces.masks == MaskSource.OBSERVATION and codec.mask_part
                else self._source.masks(spaces.masks)
            )
            codec.masks(rows)[:] = spaces.read_masks(given, size, may_be_empty=True)
        return rows

    def _check_masks(self) -> None:
        """Only an observation that will be acted on must allow something."""
        if self.spaces.masks:
            masks = self.spaces.observations.masks(self.buffers.observations)[self.buffers.present]
            self.spaces.read_masks(masks, len(masks))

    def _column(self, values: Any, name: str, kind: type) -> Array:
        column: Array = np.asarray(detached(values), kind).ravel()
        if len(column) != self._source.size:
            raise ValueError(f"it gave {len(column)} {name} for {self._source.size} copies")
        return column

    def _report(self, copy: int) -> Episode:
        return {
            Metric.EPISODE_RETURN: float(self._totals[copy]),
            Metric.EPISODE_LENGTH: int(self._lengths[copy]),
            **(self._tallies[copy].values() if self._tallies else {}),
        }

    def _forget(self, copies: Array) -> None:
        self._totals[copies] = self._lengths[copies] = 0
        for copy in copies.tolist() if self._tallies else ():
            self._tallies[copy].gathered = {}

    def _arrays(self) -> dict[str, Array]:
        counts = {"totals": self._totals, "lengths": self._lengths, "playing": self._playing}
        return self.buffers._asdict() | counts

    def _restore(self, saved: State) -> bool:
        live = self._arrays()
        if "own" not in saved or not np.array_equal(saved["arrays"]["playing"], self._playing):
            return False
        try:
            self._source.env.set_state(decode(saved["own"]))
        except Exception as error:
            self._save_failure = f"set_state() failed with {headline(error)}"
            return False
        for name, array in live.items():
            array[:] = saved["arrays"][name]
        for tally, gathered in zip(self._tallies, saved["info"], strict=False):
            tally.gathered = gathered
        return True

    def _find_spaces(self) -> Spaces:
        source, spec = self._source, self._plan.spec
        shown, accepted = source.observation_space, source.action_space
        if shown is None or accepted is None:
            raise unsupported("Set single_observation_space and single_action_space in __init__.")
        Spaces(shown, accepted)  # A space that we refuse matters more than a reset that fails.
        masks = None
        try:
            source.reset(0)
            if spec.action_masks:
                is_shown = mask_space(shown) is not None
                masks = MaskSource.OBSERVATION if is_shown else source.mask_source()
        except USER_FAULTS as error:
            raise self._failure("reset", error) from error
        spaces = Spaces(
            shown, accepted, masks=masks, batch=source.size, float_images=spec.float_images
        )
        check_masks(spaces, spec)
        return spaces

    def _failure(self, call: str, error: BaseException) -> TrainingError:
        if isinstance(error, TrainingError):
            return error
        message = f"{call}() of the batch failed with {headline(error).rstrip('.')}."
        failure = TrainingError.of(FaultCode.ENV_ERROR, message, traced=True)
        return survivable(failure, self._plan.spec)
