"""Sharing a worker's slots, CPUs, GPUs and memory out among its jobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.scheduling.roster import Room, free_memory, gpus_for, memory_for

_ROUNDING = 1e-9  # Ten shares of 0.1 fit one GPU.


@dataclass(eq=False)
class Reservation:
    cpus: int
    gpus: list[str]
    gpu_share: float  # Of each.
    memory_gb: float


class Capacity:
    def __init__(
        self, slots: int, cpus: int, gpus: Sequence[str], memory_gb: float | None = None
    ) -> None:
        self._slots, self._cpus, self._gpus, self._memory_gb = slots, cpus, gpus, memory_gb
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
        most_gpus = max([sum(share >= 1 for share in shares), *shares])
        return Room(free_cpus, most_gpus, self._free_memory())

    def reserve(
        self, spec: JobSpec | EvaluationRequest, offer_gpu: bool = True, memory_gb: float = 0
    ) -> Reservation:
        """`device: auto` is offered a free GPU, since only the job can tell if it wants it.

        The fullest GPU that fits is chosen, which keeps others whole.
        """
        gpus, share = self._gpus_for(spec, offer_gpu) if isinstance(spec, JobSpec) else ([], 0.0)
        memory = memory_for(memory_gb, self._memory_gb)
        self._held.append(Reservation(spec.resources.cpus, gpus, share, memory))
        return self._held[-1]

    def resize(self, reservation: Reservation, memory_gb: float) -> bool:
        """Change its memory, unless that would not fit beside the others."""
        memory = memory_for(memory_gb, self._memory_gb)
        if fits := memory <= max(reservation.memory_gb, self._free_memory(without=reservation)):
            reservation.memory_gb = memory
        return fits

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

    def _free_memory(self, without: Reservation | None = None) -> float:
        held = sum(each.memory_gb for each in self._held if each is not without)
        return free_memory(self._memory_gb, held)
