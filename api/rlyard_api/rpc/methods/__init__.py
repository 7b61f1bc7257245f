"""What each method of `rlyard.v1.Training` does, but for the two in `acting`.

Each is a function of the call and its request. One that gives a record gives it as it is.
"""

from collections.abc import Callable
from typing import Any

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.methods import bundles, evaluations, jobs, registry, results, studies, workers

Method = Callable[[Call, Any], Any]

_SUBJECTS = (jobs, results, bundles, workers, studies, evaluations, registry)


def method_for(operation: str) -> Method:
    found: list[Method] = [vars(each)[operation] for each in _SUBJECTS if operation in vars(each)]
    assert len(found) == 1, f"{operation} needs one function, and has {len(found)}"
    return found[0]
