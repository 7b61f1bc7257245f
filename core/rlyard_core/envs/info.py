"""Gathering `env.info_metrics` over an episode."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from rlyard_core.arrays import detached
from rlyard_schemas.metrics import INFO_PREFIX
from rlyard_schemas.spec.job import InfoMetricSpec

log = logging.getLogger(__name__)

_MERGES: dict[str, Any] = {"last": lambda _, new: new, "min": min, "max": max}


class InfoTally:
    def __init__(self, specs: Sequence[InfoMetricSpec]) -> None:
        self._specs = specs
        self.gathered: dict[str, tuple[float, int]] = {}

    def add(self, info: Any) -> None:
        for spec in self._specs:
            if (value := _number(info, spec.key)) is None:
                continue
            count = 1
            if spec.key in self.gathered:
                before, times = self.gathered[spec.key]
                merge = _MERGES.get(spec.reduce)
                value, count = merge(before, value) if merge else before + value, times + 1
            self.gathered[spec.key] = (value, count)

    def values(self) -> dict[str, float]:
        """A key that never came has no value, unless it is summed."""
        found = {}
        for spec in self._specs:
            if spec.key in self.gathered or spec.reduce == "sum":
                value, count = self.gathered.get(spec.key, (0.0, 1))
                found[INFO_PREFIX + spec.key] = value / count if spec.reduce == "mean" else value
        return found


def _find(info: Any, key: str) -> Any:
    if not isinstance(info, Mapping):
        return None
    if key in info:
        return info[key]
    outer, dot, inner = key.partition(".")
    return _find(info.get(outer), inner) if dot else None


def _number(info: Any, key: str) -> float | None:
    if (value := _find(info, key)) is None:
        return None
    try:
        return float(np.asarray(detached(value)).item())
    except (TypeError, ValueError):
        _warn_once(key, type(value).__name__)
        return None


@cache
def _warn_once(key: str, kind: str) -> None:
    log.warning("info[%r] is a %s, not one number, so it is not charted.", key, kind)
