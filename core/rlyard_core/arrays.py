"""Array types, and the tree in which training state is gathered."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]

# A float, or a tensor of no dimensions, which the host need not wait for.
Scalar = Any

# What an update has measured, by the names of its metrics.
Report = dict[str, Scalar]

# Nested dicts and lists of arrays and JSON values.
State = dict[str, Any]

# Decides where a learned array lives. It is given the initial value and returns the array to use:
# the same one, or for A3C one in shared memory.
Place = Callable[[Array], Array]

# Branches of this name are only in the state of a run that began from another's weights.
FINE_TUNING = "fine_tuning"

_MISFIT = "The checkpoint does not fit this job's settings or environment"


def in_place(array: Array) -> Array:
    return array


def copy_into(live: State, saved: State) -> None:
    """Overwrite every array of a tree, so that all views of those arrays follow."""
    for key, target in live.items():
        if key not in saved:
            raise ValueError(f"{_MISFIT}: it has no {key}.")
        if isinstance(target, dict):
            copy_into(target, saved[key])
        elif tuple(target.shape) != saved[key].shape:
            shapes = f"{saved[key].shape}, not {tuple(target.shape)}"
            raise ValueError(f"{_MISFIT}: its {key} has shape {shapes}.")
        elif isinstance(target, torch.Tensor):  # On a GPU.
            target.copy_(torch.tensor(saved[key]))
        else:
            np.copyto(target, saved[key])


def as_arrays(live: State) -> State:
    """The same tree, with nothing left on a GPU."""
    return {
        key: as_arrays(each) if isinstance(each, dict) else np.asarray(detached(each))
        for key, each in live.items()
    }


def all_finite(live: State) -> bool:
    return all(
        all_finite(each)
        if isinstance(each, dict)
        else bool(torch.as_tensor(each).isfinite().all().item())
        for each in live.values()
    )


def detached(value: Any) -> Any:
    """NumPy cannot read a tensor that has a gradient, or lies on a GPU."""
    return value.detach().cpu() if isinstance(value, torch.Tensor) else value
