"""An environment that reports on the process it runs in, and a wrapper that holds a job back."""

import ctypes
import gc
import json
import os
import time

import gymnasium as gym
import threadpoolctl
import torch

from toy_envs import Constant

IMPORTED_IN = os.getpid()
REPORT_AT = 20  # Past the trial that a job begins with.


class Probe(Constant):
    def __init__(self, crash_at=None):
        super().__init__(terminate_at=10)
        self.crash_at, self.lifetime = crash_at, 0

    def step(self, action):
        self.lifetime += 1
        if self.lifetime == REPORT_AT:
            print("probe", json.dumps(_findings()))
        if self.lifetime == self.crash_at:
            libc = ctypes.CDLL(None)
            libc.printf(b"last words from C, with no new line")
            libc.abort()
        return super().step(action)


def _findings():
    pools = threadpoolctl.threadpool_info()
    return {
        "pid": IMPORTED_IN,
        "group": os.getpgrp(),
        "is_forked": gc.get_freeze_count() > 0,  # Only the template freezes.
        "threads": sorted({torch.get_num_threads(), *(pool["num_threads"] for pool in pools)}),
        "omp": os.environ["OMP_NUM_THREADS"],
        "gpu": os.environ["CUDA_VISIBLE_DEVICES"],
    }


def braked(env):
    """Slow while the file in TEST_BRAKE exists, so that a short job outlasts what a test does.

    It adds no layer, since an unknown wrapper would rule an exact resume out.
    """
    plain_step = env.step

    def step(action):
        if os.access(os.environ.get("TEST_BRAKE", ""), os.F_OK):
            time.sleep(0.001)
        return plain_step(action)

    env.step = step
    return env


gym.register("Probe-v0", entry_point=Probe, disable_env_checker=True)
