"""What a spec's work costs with nothing around it. Prints its steps and seconds.

python benchmarks/bare.py trainer|envs|products SPEC_AS_JSON
"""

import json
import sys
import time

import torch

from rlyard_core import Trainer, machine
from rlyard_core.accelerators.fused.products import choose_product
from rlyard_core.envs.factory import make_env
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.validation import check_spec

# Of a SAC update with two hidden layers: 8 forwards, 5 for inputs' gradients, 3 for weights'.
LARGE_PRODUCTS = 16


def trainer(spec: dict) -> tuple[int, float]:
    """`rlyard_core` with no service: no metric and no checkpoint is kept."""
    with Trainer(spec) as running:
        began = time.perf_counter()
        running.train()
        return running.step, time.perf_counter() - began


def envs(spec: dict) -> tuple[int, float]:
    """The environments, under random actions that were drawn beforehand."""
    settings = check_spec(spec).env
    copies = [make_env(settings, UserCode()) for _ in range(settings.num_envs)]
    for index, env in enumerate(copies):
        env.reset(seed=spec["seed"] + index)
    actions = [copies[0].action_space.sample() for _ in range(spec["total_steps"] // 2)]
    began = time.perf_counter()
    for index, action in enumerate(actions):
        env = copies[index % len(copies)]
        if any(env.step(action)[2:4]):
            env.reset()
    return len(actions), time.perf_counter() - began


def products(spec: dict) -> tuple[int, float]:
    """The large matrix products of SAC's updates, on operands that stay in cache."""
    rows, width = spec["algorithm"]["batch_size"], spec["network"]["hidden"][0]
    inputs, weights, outputs = (torch.randn(n, width).numpy() for n in (rows, width, rows))
    updates = spec["total_steps"] // 4
    multiply = choose_product(rows, width, width)
    with training_numerics(spec["resources"]["cpus"], in_numpy=not machine.mkl_is_quickest()):
        began = time.perf_counter()
        for _ in range(updates * LARGE_PRODUCTS):
            multiply(inputs, weights, outputs)
        return updates, time.perf_counter() - began


if __name__ == "__main__":
    work = {"trainer": trainer, "envs": envs, "products": products}[sys.argv[1]]
    print(json.dumps(work(json.loads(sys.argv[2]))))
