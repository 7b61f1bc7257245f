"""The training loop: when to record, evaluate, save and stop."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from torch import nn

from rlyard_core import machine
from rlyard_core.algorithms.learner import Learner
from rlyard_core.arrays import State, all_finite
from rlyard_core.checks.monitor import Monitor
from rlyard_core.checks.scores import mean_of
from rlyard_core.envs.batch import Episode
from rlyard_core.envs.closing import close_envs
from rlyard_core.envs.flags import FLAG_PREFIX
from rlyard_core.errors import TrainingError, diverged, reworded
from rlyard_core.evaluation import completed, has_score, summarize
from rlyard_core.files import TRAINING_STATE, write_state
from rlyard_core.policies.policy import Policy
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime import seeding
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.training.curriculum import Curriculum
from rlyard_core.training.observer import Observer
from rlyard_core.training.preparation import make_learner, prepare, replay_bytes, resumed_spec
from rlyard_core.training.scoreboard import Scoreboard
from rlyard_core.training.scoring import Played, Scorer, StoppedError
from rlyard_core.training.stopping import budget_spent, rule_met
from rlyard_core.training.warm_start import WarmStart
from rlyard_core.user_code import UserCode, folder_of
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.cpus import usable_cpus
from rlyard_schemas.metrics import Metric
from rlyard_schemas.records.jobs import StopReason, Summary
from rlyard_schemas.spec.budget import overtime
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.validation import check_spec

_QUIET_SECONDS = 1.0  # A rollout that takes longer reports progress while it lasts.


class Trainer:
    """Trains one job spec.

        with Trainer({"algorithm": "a2c", "env": "CartPole-v1"}) as trainer:
            trainer.train()
            trainer.policy().save("cartpole.safetensors")

    `checkpoint` and `start_from` are folders that `save` wrote. The first carries that run on,
    with its settings wherever the spec names none, and the second begins a new one from its
    weights, which it evaluates at step 0. Python's, NumPy's and torch's global generators are
    seeded, for the sake of environments that use them.

    `code` is a folder with the modules that the spec names. `env_factory(**env.kwargs)` and
    `encoder(observation_space, **network.kwargs)` stand in for the two entry points.
    """

    def __init__(
        self,
        spec: Mapping[str, Any] | JobSpec,
        checkpoint: str | PathLike[str] | None = None,
        *,
        start_from: str | PathLike[str] | None = None,
        code: str | PathLike[str] | None = None,
        env_factory: Callable[..., Any] | None = None,
        encoder: Callable[..., nn.Module] | None = None,
    ) -> None:
        user_code = UserCode(folder_of(code), env_factory, encoder)
        given = check_spec(
            user_code.named_in(spec.as_submitted() if isinstance(spec, JobSpec) else spec)
        )
        resumed = Path(checkpoint).expanduser() if checkpoint else None
        saved = TRAINING_STATE.read(resumed / STATE_FILE) if resumed else None
        if saved:
            given = resumed_spec(saved["resolved"], given)
        warm = WarmStart(Path(start_from).expanduser()) if start_from and not saved else None
        if given.start_from and not (saved or warm):
            raise ValueError("Only a service can find start_from's job. Pass a folder instead.")
        setup, findings, doubt, self._choice, self._follows_seed = prepare(
            given, user_code, saved, warm
        )
        self._monitor = Monitor(setup.spec, findings)
        self._evaluation_seed_bits = setup.evaluation_seed_bits
        self._restarts = setup.restarts
        self.replay_bytes = replay_bytes(setup)
        self._observation_origin = setup.spaces.observations.origin
        self._spec, self._window, self.device = setup.spec, setup.window, setup.device
        resources = self._spec.resources
        threads = min(resources.cpus, usable_cpus()) if resources.learners == 1 else 1
        in_blas = setup.backend.name == "fused" and not machine.mkl_is_quickest()
        self._numerics = partial(training_numerics, threads, in_blas=in_blas)

        self._seconds = 0.0  # Spent in `train`, here and before the checkpoint.
        self._scores, self._curriculum = Scoreboard(self._spec), Curriculum(setup)
        self._stop_reason: StopReason | None = None
        self._frozen: Snapshot | None = None
        self._settled = 0  # Up to this step, all that was due has been done.
        # It may have to wait for training's copies. Inherited weights get one before any step.
        self._is_evaluation_due = bool(warm) and self._spec.evaluation.enabled
        self._rest_at = 0  # The next step at which an evaluation, a checkpoint or the end is due.

        seeding.seed_globals(setup.seed)
        with self._numerics(), ExitStack() as stack:
            self._learner = make_learner(setup, resumed)
            opened: list[Learner | Scorer] = [self._learner]
            stack.callback(close_envs, opened)
            self.backend = "eager" if setup.recorder.has_failed else setup.backend.name
            self._arithmetic = {
                "backend": self.backend,
                "threads": threads,
                "processor": machine.processor(self.device),
                **machine.versions(),
            }
            self._scorer = None
            if self._spec.evaluation.enabled:
                self._scorer = Scorer(setup, self._learner, self._follows_seed)
                opened.append(self._scorer)
            if warm:
                warm.apply(self._learner.arrays())
            if saved and "curriculum" in saved:  # The learner needs its stage to start.
                self._curriculum.restore(saved["curriculum"])
            # Why this run may differ from one that was never interrupted, or None if it cannot.
            self.inexact_reason = self._learner.start(saved and saved["learner"]) or doubt
            self._has_drifted = False
            if saved:
                self._restore(saved)
            self._resources = stack.pop_all()
        self._window_start = (self.step, self._seconds)
        self._saved_step, self._saved_seconds = self.step, self._seconds
        self._origin = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def resolved(self) -> dict[str, Any]:
        """The spec with every setting filled in."""
        return self._spec.model_dump(mode="json")

    @property
    def step(self) -> int:
        return self._learner.step

    @property
    def summary(self) -> Summary:
        return Summary(
            best_eval_return=self._scores.best_return,
            last_eval_return=self._scores.last_return,
            best_objective=self._scores.best_objective,
            last_objective=self._scores.last_objective,
            random_return=mean_of(self._scores.returns.random),
            choice=self._choice,
            steps_per_second=self.step / self._seconds if self._seconds else None,
            stop_reason=self._stop_reason,
            warnings=self._monitor.warnings,
        )

    def policy(self) -> Policy:
        return Policy(self._snapshot())

    def train(self, observer: Observer | None = None, *, must_score: bool = False) -> bool:
        """Train to the end and return True, or return False if the observer stopped the run.

        After True, `summary.stop_reason` names the setting that ended it. With `must_score`,
        `stop.seconds` cuts no evaluation, so the final policy always has a score.
        """
        observer, self._must_score = observer or Observer(), must_score
        is_done = self._settled >= self._spec.total_steps
        finished = is_done or bool(rule_met(self._spec.stop, self._scores))
        with self._numerics(), suppress(StoppedError), self._dating_faults():
            if self._scorer and not (self.step or self._scores.returns.random):
                rounds, info_keys = self._scorer.play_at_random(observer)
                self._monitor.review_random([each for one in rounds for each in one], info_keys)
                self._scores.add_random(rounds)
            self._origin = time.monotonic() - self._seconds
            if self._is_evaluation_due and not self.step:
                finished = self._settle(observer)
            while not (finished or observer.should_stop()):
                if self.step == self._settled:
                    self._advance(observer)
                if self.step > self._settled:
                    finished = self._settle(observer)
        if finished:
            self._conclude()
        elif self.step > self._saved_step:
            self._checkpoint(observer, None)
        return finished

    def save(self, folder: str | PathLike[str], *, stored: Collection[str] = ()) -> list[str]:
        """Write the policy, and all that is needed to carry on. Returns the files' names.

        Replay files never change. Name those that you still have from this run in `stored`, and
        they are listed but not written again.
        """
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        self.policy().save(folder / POLICY_FILE)
        state = {
            "resolved": self.resolved,
            "origin": self._observation_origin,
            "learner": self._learner.state(),
            "evaluator": self._scorer and self._scorer.copies.state(),
            "is_evaluation_due": self._is_evaluation_due,
            "follows_seed": self._follows_seed,
            "restarts": self._restarts.state(bool(self._spec.env.secrets)),
            "evaluation_seed_bits": self._evaluation_seed_bits,
            "monitor": self._monitor.state(),
            "global_generators": seeding.global_states(),
            "window": self._window.totals,
            "settled": self._settled,
            "seconds": self._seconds,
            **self._scores.state(),
            "curriculum": self._curriculum.state(),
            "choice": self._choice,
            "arithmetic": self._arithmetic,
            "has_drifted": self._has_drifted,
        }
        return [POLICY_FILE, STATE_FILE, *write_state(folder, state, stored)]

    def close(self) -> None:
        self._resources.close()

    def _snapshot(self) -> Snapshot:
        # Kept until the next step, so that a checkpoint holds the very policy that was evaluated
        # even while A3C's actors carry on.
        self._frozen = self._frozen or self._learner.snapshot()
        return self._frozen

    def _restore(self, saved: State) -> None:
        self._window.merge(saved["window"])
        self._settled, self._seconds = saved["settled"], saved["seconds"]
        self._scores.restore(saved)
        self._is_evaluation_due = saved.get("is_evaluation_due", False)
        if self._scorer:
            self._scorer.copies.restore(saved["evaluator"])
        if "monitor" in saved:  # Format version 1 has none.
            self._monitor.restore(saved["monitor"])
        seeding.restore_globals(saved["global_generators"])

        before = saved["arithmetic"]
        reasons = [
            self.inexact_reason,
            *(
                f"{k} changed from {before.get(k)} to {v}"
                for k, v in self._arithmetic.items()
                if before.get(k) != v
            ),
            "an earlier resume was not" if saved["has_drifted"] else None,
        ]
        self.inexact_reason = "; ".join(filter(None, reasons)) or None
        self._has_drifted = self.inexact_reason is not None

    def _conclude(self) -> None:
        step, scores, self._stop_reason = self.step, self._scores, self._why_finished()
        is_good_enough = self._stop_reason in (StopReason.EVAL_RETURN, StopReason.OBJECTIVE)
        if step or not is_good_enough:  # Inherited weights may need no training.
            shortfalls = [] if is_good_enough else list(self._curriculum.shortfalls(step))
            self._monitor.conclude(step, scores.returns, scores.merits, shortfalls)

    def _advance(self, observer: Observer) -> None:
        quiet_until = time.monotonic() + _QUIET_SECONDS

        def heartbeat() -> None:
            if time.monotonic() > quiet_until:
                observer.on_progress()

        if self.step >= self._rest_at:
            self._rest_at = self._next_rest()
        self._learner.advance(self._rest_at, heartbeat)
        if self.step > self._settled:
            self._frozen = None
            self._tick()
            observer.on_progress()

    def _settle(self, observer: Observer) -> bool:
        """Do what has come due, and say whether the run is over."""
        spec, before = self._spec, self._settled

        def passed(every: int | None) -> bool:
            return every is not None and self.step // every > before // every

        finished = bool(budget_spent(spec, self.step, self._seconds))
        values: dict[str, float] = {}
        is_best = False
        self._is_evaluation_due |= passed(spec.evaluation.every_steps)
        if finished or (self._is_evaluation_due and self._can_evaluate()):
            values, is_best = self._evaluate(observer)
            finished = bool(self._why_finished())
        if self.step and (finished or passed(spec.metrics.every_steps)):
            values |= self._close_window()
        self._settled = self.step
        if values:
            observer.on_metrics(self.step, {str(name): value for name, value in values.items()})

        if finished or is_best or passed(spec.checkpoints.every_steps) or self._save_is_overdue():
            self._checkpoint(observer, values.get(Metric.EVAL_RETURN_MEAN))
        return finished

    def _can_evaluate(self) -> bool:
        return not (self._scorer and self.step) or self._scorer.copies.are_ready(self.step)

    def _next_rest(self) -> int:
        spec, step = self._spec, self.step
        periods = (spec.evaluation.every_steps, spec.checkpoints.every_steps)
        return min(spec.total_steps, *((step // each + 1) * each for each in periods if each))

    def _evaluate(self, observer: Observer) -> tuple[dict[str, float], bool]:
        """Its metrics, and whether it is the best.

        It has no score if time ran out, or if faults cost half of its episodes.
        """
        self._check_weights()
        played, step = Played(), self.step
        if self._scorer:
            deadline, stage = self._evaluation_deadline(), self._curriculum.stage_to_evaluate(step)
            played = self._scorer.evaluate(self._snapshot(), step, observer, deadline, stage)
        self._is_evaluation_due = False
        self._tick()
        self._monitor.note_training(self._window.totals)
        self._monitor.review(played.episodes, played.info_keys)
        scores = self._scores
        is_best = scores.add(played.episodes, has_updated=step > self._spec.warm_up_steps)
        at_stage = scores.merits_of(played.at_stage) if has_score(played.at_stage) else []
        if self._curriculum.review(at_stage, step):
            scores.merits.without_gain = 0
        return self._evaluation_metrics(played.episodes, scores.score(at_stage)), is_best

    def _evaluation_metrics(
        self, episodes: list[Episode], stage_score: float | None
    ) -> dict[str, float]:
        whole, values = completed(episodes), dict[str, float | None]()
        if has_score(episodes):
            values = {**summarize(whole), Metric.EVAL_OBJECTIVE: self._scores.last_objective}
        if episodes and self._restarts.limit:
            values[Metric.EVAL_LOST_EPISODES] = len(episodes) - len(whole)
        values[Metric.EVAL_STAGE_SCORE] = stage_score
        return {name: value for name, value in values.items() if value is not None}

    def _evaluation_deadline(self) -> float:
        """A run ends with an evaluation, so one gets some time beyond `stop.seconds`."""
        if (limit := self._spec.stop.seconds) is None or self._must_score:
            return math.inf
        return max(self._origin + limit, time.monotonic()) + overtime(limit)

    def _close_window(self) -> dict[str, float]:
        step, seconds = self._window_start
        self._window_start = (self.step, self._seconds)
        self._monitor.note_window(self._window.totals)
        return {
            **{
                k: mean for k, mean in self._window.close().items() if not k.startswith(FLAG_PREFIX)
            },
            **({Metric.RESTARTS: self._restarts.count} if self._restarts.limit else {}),
            **self._curriculum.metrics(self.step),
            Metric.STEPS_PER_SECOND: (self.step - step) / (self._seconds - seconds),
            Metric.ELAPSED_SECONDS: self._seconds,
        }

    def _checkpoint(self, observer: Observer, eval_return: float | None) -> None:
        self._check_weights()
        observer.on_checkpoint(eval_return)
        self._tick()
        self._saved_step, self._saved_seconds = self.step, self._seconds

    def _check_weights(self) -> None:
        if not all_finite(self._learner.arrays()):
            raise diverged("the weights are")

    @contextmanager
    def _dating_faults(self) -> Iterator[None]:
        try:
            yield
        except TrainingError as error:
            raise reworded(error, after=f" The job was at step {self.step:,}.") from error

    def _tick(self) -> None:
        self._seconds = time.monotonic() - self._origin

    def _save_is_overdue(self) -> bool:
        every = self._spec.checkpoints.every_seconds
        return every is not None and self._seconds - self._saved_seconds >= every

    def _why_finished(self) -> StopReason | None:
        spec = self._spec
        return rule_met(spec.stop, self._scores) or budget_spent(spec, self.step, self._seconds)
