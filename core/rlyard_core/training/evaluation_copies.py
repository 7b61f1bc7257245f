"""Where a job's evaluations are played: on copies of their own, or in place of training's."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from rlyard_core.algorithms.learner import Learner, Setup
from rlyard_core.arrays import State
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import EnvBatch, Purpose
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.runtime import seeding
from rlyard_schemas.spec import copies
from rlyard_schemas.spec.evaluated import evaluated_env


class AbandonedError(Exception):
    """An evaluation was given up. It is undone, so that it can be repeated after a resume."""


class EvaluationCopies:
    """What the ways have in common."""

    envs: EnvBatch

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def are_ready(self, step: int) -> bool:
        """Asked from when an evaluation is due, until they are."""
        return True

    @contextmanager
    def in_use(self, *, by_chance: bool = False) -> Iterator[None]:
        """`by_chance` is for random actions, which must leave no trace in the real scores."""
        yield

    @contextmanager
    def making_room(self) -> Iterator[None]:
        """For one more copy, within `in_use`."""
        if copies.have_room_for_video(self._setup.spec):
            yield
            return
        self.envs.close()
        try:
            yield
        finally:
            with seeding.own_globals(self._setup.seed):
                self.envs.reopen()

    def state(self) -> Any:
        return None

    def restore(self, saved: Any) -> None:
        pass

    def close(self) -> None:
        pass


class OwnCopies(EvaluationCopies):
    """Copies that training never touches."""

    def __init__(self, setup: Setup, follows_seed: bool) -> None:
        super().__init__(setup)
        self.envs, count = _open(setup), setup.spec.evaluation.side_by_side
        # One that walks through records, whatever its seed, must begin again at the first.
        self._is_renewed = not follows_seed and bool(count == 1 or setup.spaces.batch)
        self._follows_seed, self._is_used = follows_seed, False

    @contextmanager
    def in_use(self, *, by_chance: bool = False) -> Iterator[None]:
        if self._is_renewed and self._is_used:
            self._renew()
        untouched, self._is_used = self.state(), True
        try:
            yield
        except AbandonedError:
            self.restore(untouched)
            raise
        if by_chance and (self.envs.facts().has_own_state or not self._follows_seed):
            self._renew()

    def state(self) -> list[Any] | None:
        return self.envs.own_states() if self._is_used and not self._is_renewed else None

    def restore(self, saved: list[Any] | None) -> None:
        if self._is_renewed:
            self._is_used = True
            return
        with seeding.own_globals(self._setup.seed):
            self._is_used = isinstance(saved, list) and self.envs.restore_own_states(saved)

    def close(self) -> None:
        self.envs.close()

    def _renew(self) -> None:
        self.envs.close()
        with seeding.own_globals(self._setup.seed):
            self.envs.reopen()
        self._is_used = False


class BorrowedCopies(EvaluationCopies):
    """Training's, once their episodes have ended. Training then begins new ones."""

    def __init__(self, setup: Setup, learner: Learner) -> None:
        super().__init__(setup)
        assert learner.envs
        self.envs = self._lent = learner.envs
        self._learner = learner
        self._asked_at: int | None = None

    def are_ready(self, step: int) -> bool:
        """An episode that outlasts the longest in an evaluation may have no end, and is cut."""
        if self._asked_at is None:
            self._asked_at = step
            self._lent.turn_to(Purpose.FINISHING)
        spec, buffers = self._setup.spec, self._lent.buffers
        waited = (step - self._asked_at) / len(buffers.present)
        is_playing = (buffers.present & ~buffers.starts).any()
        return not is_playing or waited >= spec.evaluation.max_episode_steps

    @contextmanager
    def in_use(self, *, by_chance: bool = False) -> Iterator[None]:
        self._lent.turn_to(Purpose.EVALUATION)
        try:
            yield
        except AbandonedError:
            self._give_back()
            raise
        self._give_back()

    def state(self) -> State:
        return {"asked_at": self._asked_at}

    def restore(self, saved: Any) -> None:
        if isinstance(saved, dict) and saved["asked_at"] is not None:
            self._asked_at = saved["asked_at"]
            self._lent.turn_to(Purpose.FINISHING)

    def _give_back(self) -> None:
        self._asked_at = None
        self._lent.turn_to(Purpose.TRAINING)
        self._learner.start(None)


class SwappedCopies(BorrowedCopies):
    """Held-out copies, made for each evaluation while training's are closed."""

    @contextmanager
    def in_use(self, *, by_chance: bool = False) -> Iterator[None]:
        states = self._lent.own_states()
        self._lent.close()
        with seeding.own_globals(self._setup.seed):
            self.envs = _open(self._setup)
        try:
            with closing(self.envs):
                yield
        except AbandonedError:
            self._bring_back(states)
            raise
        self._bring_back(states)

    def _bring_back(self, states: list[Any] | None) -> None:
        with seeding.own_globals(self._setup.seed):
            self._lent.reopen()
            if states:
                self._lent.restore_own_states(states)
        self._give_back()


def copies_for(setup: Setup, learner: Learner, follows_seed: bool) -> EvaluationCopies:
    if not copies.are_borrowed(setup.spec):
        return OwnCopies(setup, follows_seed)
    return (SwappedCopies if setup.spec.evaluation.kwargs else BorrowedCopies)(setup, learner)


def _open(setup: Setup) -> EnvBatch:
    settings = setup.spec.evaluation
    env, numbers = evaluated_env(setup.spec.env, settings), range(settings.side_by_side)
    plan = BatchPlan(env, setup.code, Purpose.EVALUATION, numbers, setup.seed)
    return open_envs(plan, setup.spaces, setup.restarts, settings.processes)
