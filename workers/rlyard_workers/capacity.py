"""Sharing a worker's slots, CPUs and GPUs out among its jobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.scheduling.roster import Room, gpus_for

_ROUNDING = 1e-9  # Ten shares of 0.1 fit one GPU.


@dataclass(eq=False)
class Reservation:
    cpus: int
    gpus: list[str]
    gpu_share: float  # Of each.


class Capacity:
    def __init__(self, slots: int, cpus: int, gpus: Sequence[str]) -> None:
        self._slots, self._cpus, self._gpus = slots, cpus, gpus
        self._held: list[Reservation] = []
        self.withdrawn: frozenset[str] = frozenset()  # GPUs that are not known to work.

    @property
    def gpus(self) -> list[str]:
        return [gpu for gpu in self._gpus if gpu not in self.withdrawn]

    def room(self) -> Room | None:
        """What is free, or None if every slot is taken."""
        if len(self._held) >= self._slots:
            return None
        free_cpus = self._cpus - sum(each.cpus for each in self._held)
        shares = list(map(self._free_share, self.gpus))
        return Room(free_cpus, max([sum(share >= 1 for share in shares), *shares]))

    def reserve(self, spec: JobSpec | EvaluationRequest, offer_gpu: bool = True) -> Reservation:
        """`device: auto` is offered a free GPU, since only the job can tell if it wants it.

        The fullest GPU that fits is chosen, which keeps others whole.
        """
        gpus, share = self._gpus_for(spec, offer_gpu) if isinstance(spec, JobSpec) else ([], 0.0)
        self._held.append(Reservation(spec.resources.cpus, gpus, share))
        return self._held[-1]

    def release(self, reservation: Reservation) -> None:
        self._held.remove(reservation)

    def _gpus_for(self, spec: JobSpec, offer_gpu: bool) -> tuple[list[str], float]:
        resources, wanted = spec.resources, gpus_for(spec)
        share = min(wanted, 1.0)
        fitting = [gpu for gpu in self.gpus if self._free_share(gpu) >= share]
        may_use_gpu = resources.device == "cuda" or (
            offer_gpu
            and resources.device == "auto"
            and resources.backend != "fused"
            and resources.learners == 1
            and spec.algorithm.name != "a3c"
        )
        gpus = sorted(fitting, key=self._free_share)[: math.ceil(wanted)] if may_use_gpu else []
        return gpus, share

    def _free_share(self, gpu: str) -> float:
        return 1 + _ROUNDING - sum(each.gpu_share for each in self._held if gpu in each.gpus)
