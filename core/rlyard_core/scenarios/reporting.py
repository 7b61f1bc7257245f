"""A cell's episodes as records, and the warnings that they give cause for."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from rlyard_core.envs.batch import Episode
from rlyard_core.envs.flags import CUT, LOST, TIMED_OUT, found_flag
from rlyard_core.scenarios.layout import Probe
from rlyard_schemas.evaluations.records import RETURN, Ending, PlayedEpisode
from rlyard_schemas.metrics import INFO_PREFIX, Metric
from rlyard_schemas.spec.job import EnvSpec


class CellReport:
    def __init__(self, env: EnvSpec, found: Probe) -> None:
        self._env, self._found = env, found
        self._names: Counter[str] = Counter()  # How many episodes held each metric or flag.
        self._not_finite: Counter[str] = Counter()

    def note(self, seed: int, episode: Episode) -> PlayedEpisode:
        if LOST in episode:
            return PlayedEpisode(seed=seed, ending=Ending.LOST, length=None, values={})
        self._names.update(episode.keys())
        figures = {name: each for name, each in episode.items() if name.startswith(INFO_PREFIX)}
        finite = {name: each for name, each in figures.items() if math.isfinite(each)}
        self._not_finite.update(name for name in figures if name not in finite)
        return PlayedEpisode(
            seed=seed,
            ending=Ending.TRUNCATED if TIMED_OUT in episode else Ending.TERMINATED,
            length=int(episode[Metric.EPISODE_LENGTH]),
            values={RETURN: episode[Metric.EPISODE_RETURN], **finite},
        )

    def warnings(self, info_keys: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each one's code and message. They name no count, so that those of two cells are alike."""
        for key in dict.fromkeys(each.key for each in self._env.info_metrics):
            if self._names and found_flag(key) not in self._names:
                nearest = get_close_matches(key, set(info_keys) - {key}, n=1)
                hint = f" Did you mean {nearest[0]}?" if nearest else ""
                message = f"env.info_metrics names {key}, and no info had a number there.{hint}"
                yield "missing_info_key", message
        for name in self._not_finite:
            message = f"{name} was NaN or infinite in some episodes, which its figures leave out."
            yield "non_finite_info", message
        if CUT in self._names:
            message = "Episodes were cut off before they ended. See max_episode_steps."
            yield "episodes_cut", message
        if not self._found.follows_seed:
            message = (
                "A second reset with one seed gave another episode. If that is by chance, the "
                "policies do not meet the same episodes: draw from self.np_random. If it walks "
                "through a data set, leave copies null."
            )
            yield "unequal_evaluations", message
