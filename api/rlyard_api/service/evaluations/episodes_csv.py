"""An evaluation's episodes as CSV."""

from collections.abc import Iterable, Iterator, Sequence

from rlyard_api.service.evaluations.use_cases import EpisodeBatch
from rlyard_api.service.spreadsheets import as_text, csv_lines

_COLUMNS = ("policy", "scenario", "episode", "seed", "ending", "length")


def episodes_csv(metrics: Sequence[str], batches: Iterable[EpisodeBatch]) -> Iterator[str]:
    """One row for each episode, and one column for each metric."""
    yield csv_lines([[*_COLUMNS, *map(as_text, metrics)]])
    for cell, first, episodes in batches:
        names = as_text(cell.policy), as_text(cell.scenario)
        yield csv_lines(
            (*names, number, each.seed, each.ending, each.length, *map(each.values.get, metrics))
            for number, each in enumerate(episodes, first)
        )
