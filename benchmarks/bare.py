"""What a spec's work costs with nothing around it. Prints its steps and seconds.

python benchmarks/bare.py trainer|envs|products SPEC_AS_JSON
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import cycle

import numpy as np
import torch

from rlyard_core import Trainer, machine
from rlyard_core.envs.factory import make_env
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.validation import check_spec
from workloads import LEAST_SECONDS, learning_steps

# Of a SAC update with two hidden layers: 8 forwards, 4 for inputs' gradients, 3 for weights'.
LARGE_PRODUCTS = 15


def repeated(work: Callable[[], int]) -> tuple[int, float]:
    steps, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < LEAST_SECONDS:
        steps += work()
    return steps, seconds


def trainer(spec: dict) -> tuple[int, float]:
    """`rlyard_core` with no service: no metric and no checkpoint is kept."""
    with Trainer(spec) as running:
        began = time.perf_counter()
        running.train()
        return learning_steps(spec, running.step), time.perf_counter() - began


def envs(spec: dict) -> tuple[int, float]:
    """The environments, under random actions that were drawn beforehand."""
    settings = check_spec(spec).env
    copies = [make_env(settings, UserCode()) for _ in range(settings.num_envs)]
    for index, env in enumerate(copies):
        env.reset(seed=spec["seed"] + index)
    actions = [copies[0].action_space.sample() for _ in range(1000)]

    def play() -> int:
        for env, action in zip(cycle(copies), actions):
            if any(env.step(action)[2:4]):
                env.reset()
        return len(actions)

    return repeated(play)


def products(spec: dict) -> tuple[int, float]:
    """The products between hidden layers in SAC's updates, by BLAS, on operands in cache."""
    rows, width = spec["algorithm"]["batch_size"], spec["network"]["hidden"][0]
    by_mkl = machine.mkl_is_quickest()
    tensors = [torch.randn(n, width) for n in (rows, width, rows)]
    inputs, weights, outputs = tensors if by_mkl else [each.numpy() for each in tensors]
    multiply = torch.mm if by_mkl else np.matmul

    def update() -> int:
        for _ in range(LARGE_PRODUCTS):
            multiply(inputs, weights, out=outputs)
        return 1

    with training_numerics(spec["resources"]["cpus"], in_blas=not by_mkl):
        return repeated(update)


if __name__ == "__main__":
    work = {"trainer": trainer, "envs": envs, "products": products}[sys.argv[1]]
    print(json.dumps(work(json.loads(sys.argv[2]))))
