"""Sharing a worker's slots, CPUs and GPUs out among its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from rlyard_schemas.spec.job import JobSpec
from rlyard_store.leases import Room

_ROUNDING = 1e-9  # Ten shares of 0.1 fit one GPU.


@dataclass(eq=False)
class Reservation:
    cpus: int
    gpu: str | None
    gpu_share: float


class Capacity:
    def __init__(self, slots: int, cpus: int, gpus: Sequence[str]) -> None:
        self._slots, self._cpus, self._gpus = slots, cpus, gpus
        self._held: list[Reservation] = []

    def room(self) -> Room | None:
        """What is free, or None if every slot is taken."""
        if len(self._held) >= self._slots:
            return None
        free_cpus = self._cpus - sum(each.cpus for each in self._held)
        return Room(free_cpus, max(map(self._free_share, self._gpus), default=0))

    def reserve(self, spec: JobSpec) -> Reservation:
        """`device: auto` gets a GPU if one is free, since only the job can tell if it wants it.

        The fullest GPU that fits is chosen, which keeps others whole.
        """
        resources = spec.resources
        fitting = [gpu for gpu in self._gpus if self._free_share(gpu) >= resources.gpu_share]
        may_use_gpu = (
            resources.device != "cpu"
            and resources.backend != "fused"
            and spec.algorithm.name != "a3c"
        )
        gpu = min(fitting, key=self._free_share) if fitting and may_use_gpu else None
        self._held.append(Reservation(resources.cpus, gpu, resources.gpu_share))
        return self._held[-1]

    def release(self, reservation: Reservation) -> None:
        self._held.remove(reservation)

    def _free_share(self, gpu: str) -> float:
        return 1 + _ROUNDING - sum(each.gpu_share for each in self._held if each.gpu == gpu)
