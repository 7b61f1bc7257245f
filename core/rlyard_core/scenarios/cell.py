"""Playing the episodes of one policy in one scenario."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import Episode, Purpose
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.evaluation import Evaluator
from rlyard_core.runtime import seeding
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.runtime.seeding import Stream
from rlyard_core.scenarios.controller import Controller
from rlyard_core.scenarios.layout import choose_layout, longest_episode, probe
from rlyard_core.scenarios.players import Player, RandomPlayer, TrainedPlayer
from rlyard_core.scenarios.reporting import CellReport
from rlyard_core.user_code import UserCode
from rlyard_schemas.evaluations.records import PlayedEpisode
from rlyard_schemas.evaluations.spec import POLICY_SIDE, WORLD_SIDE, EvaluationRequest, PlayerSpec
from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec

log = logging.getLogger(__name__)

_MOST_HELD, _LONGEST_HELD_SECONDS = 256, 1.0  # Of episodes that are not handed over yet.


def play_cell(
    request: EvaluationRequest,
    policy: str,
    scenario: str,
    policy_file: Path | None,
    code: Path | None,
    on_step: Callable[[], None],
    on_warning: Callable[[str, str], None] = lambda _, message: log.warning("%s", message),
    network_code: Path | None = None,
) -> Generator[list[PlayedEpisode], None, None]:
    """The episodes in order, a few at a time. Call it in a process that has played no other.

    `on_warning` gets a code and a message for each doubt about them, after the last episode.
    `network_code` is the folder with the policy's own network, if that is not `code`.
    """
    user_code = UserCode(code)
    player = _player(request.policies[policy], policy_file, user_code, network_code)
    env, options = _env_of(request, scenario, player), request.scenarios[scenario].options
    restarts = Restarts(env.max_restarts)
    with training_numerics(threads=1), seeding.own_globals(request.seed):
        trial = BatchPlan(env, user_code, Purpose.TRIAL, range(1), request.seed, options=options)
        trial = replace(trial, attributes=request.attributes_in(scenario))
        found = probe(trial, restarts)
        on_step()
        seeding.seed_restorable(request.seed)  # Only the first import of a module draws anything.
        spaces = player.prepare(found.spaces)
        on_step()
        env, copies, processes, most = choose_layout(request, env, found, player.acts_in_batches)
        plan = replace(trial, spec=env, purpose=Purpose.EVALUATION, copies=range(copies))
        longest = request.max_episode_steps or longest_episode(env, found)
        settings = EvaluationSpec(max_episode_steps=longest)
        report = CellReport(env, found)
        seeding.seed_restorable(request.seed)
        with closing(open_envs(plan, spaces, restarts, processes)) as envs:
            player.join(envs, most)
            rounds = _Rounds(envs, settings, request.seed, seeding.SEED_BITS)
            yield from _in_lists(
                report.note(seed, episode)
                for seeds in _seeds_by_round(request, copies)
                for seed, episode in zip(seeds, rounds.play(player, seeds, on_step), strict=True)
            )
            for warning in report.warnings(envs.info_keys()):
                on_warning(*warning)


class _Rounds(Evaluator):
    """Plays given seeds side by side, and tells the player which rows it is acting for."""

    def play(self, player: Player, seeds: list[int], on_step: Callable[[], None]) -> list[Episode]:
        def act(observations: Array, starts: Array, rows: Array | None) -> tuple[Array, Array]:
            # The evaluator keeps of a memory only the rows that play on, so theirs is their number.
            rows = np.arange(len(observations)) if rows is None else rows
            return player.act(rows, observations, starts), rows

        seeding.seed_restorable(seeds[0])  # As the process of an environment does.
        player.begin(seeds)
        return self._play(seeds, act, on_step)


def _player(
    spec: PlayerSpec, policy_file: Path | None, code: UserCode, network_code: Path | None
) -> Player:
    if spec.entry_point:
        return Controller(spec.entry_point, spec.kwargs, code)
    if spec.random:
        return RandomPlayer()
    assert policy_file
    if not network_code:
        return TrainedPlayer(policy_file, spec.deterministic, code)
    # Before the environment is imported, since one folder's modules displace the other's.
    own = UserCode(network_code)
    player = TrainedPlayer(policy_file, spec.deterministic, own)
    with own.in_folder():
        player.load()
    return player


def _env_of(request: EvaluationRequest, scenario: str, player: Player) -> EnvSpec:
    env = request.env
    assert env
    names = WORLD_SIDE | (POLICY_SIDE & env.model_fields_set)
    given = {name: getattr(env, name) for name in names}
    kwargs = env.kwargs | request.scenarios[scenario].kwargs
    return EnvSpec(**player.env_settings(env) | given | {"kwargs": kwargs})


def _seeds_by_round(request: EvaluationRequest, copies: int) -> Iterator[list[int]]:
    seeds = seeding.consecutive_seeds(request.seed, Stream.SCENARIO_ENVS, request.episodes)
    return (list(seeds[first : first + copies]) for first in range(0, len(seeds), copies))


def _in_lists(episodes: Iterator[PlayedEpisode]) -> Iterator[list[PlayedEpisode]]:
    held, since = [], time.monotonic()
    for episode in episodes:
        held.append(episode)
        if len(held) == _MOST_HELD or time.monotonic() - since > _LONGEST_HELD_SECONDS:
            yield held
            held, since = [], time.monotonic()
    if held:
        yield held
