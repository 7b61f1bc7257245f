"""Environments that report on their process or trouble it, and a wrapper that holds a job back."""

import ctypes
import gc
import itertools
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import threadpoolctl
import torch

from toy_envs import Constant, Troubled

IMPORTED_IN = os.getpid()
REPORT_AT = 25  # Only training gets here: past the trial, and a random and a scored episode.
_BRAKED_STEPS = itertools.count()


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


class BadCloser(Troubled):
    """Crashes, hangs or exits when it is closed, unless it has only been tried."""

    def __init__(self, closing, **kwargs):
        super().__init__(**kwargs)
        self.closing = closing

    def close(self):
        if self.lifetime >= REPORT_AT:
            self.trouble, self.at = self.closing, self.lifetime + 1
            self.step(0)


def _findings():
    pools = threadpoolctl.threadpool_info()
    return {
        "pid": IMPORTED_IN,
        "group": os.getpgrp(),
        "is_forked": gc.get_freeze_count() > 0,  # Only the template freezes.
        "threads": sorted({torch.get_num_threads(), *(pool["num_threads"] for pool in pools)}),
        "omp": os.environ["OMP_NUM_THREADS"],
        "temporary": tempfile.mkdtemp(),
        "gpu": os.environ["CUDA_VISIBLE_DEVICES"],
    }


def braked(env):
    """Crawls once its process has taken as many steps as the file in TEST_BRAKE says.

    So a short job soon has checkpoints, and yet outlasts what a test does until the file goes.
    It adds no layer, since an unknown wrapper would rule an exact resume out.
    """
    plain_step = env.step

    def step(action):
        with suppress(KeyError, FileNotFoundError):
            if next(_BRAKED_STEPS) >= int(Path(os.environ["TEST_BRAKE"]).read_text() or 0):
                time.sleep(0.01)
        return plain_step(action)

    env.step = step
    return env


for each in (Probe, BadCloser):
    gym.register(f"{each.__name__}-v0", entry_point=each, disable_env_checker=True)
