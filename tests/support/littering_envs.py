"""An environment that starts solvers which are hard to find, and notes when it is closed."""

import ctypes
import faulthandler
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import gymnasium as gym

from toy_envs import Constant, is_first


class Littering(Constant):
    """Each copy has a file in `notes/open` until it is closed, and its solvers run in `notes`.

    The copy that first gets to step `at` does `trouble`. Step 0 is the constructor.
    """

    def __init__(self, notes, trouble=None, at=30, closing_seconds=0, is_hidden=True):
        super().__init__(terminate_at=10)
        self.notes, self.trouble, self.at, self.lifetime = Path(notes), trouble, at, 0
        self.closing_seconds = closing_seconds
        self.note = self.notes / "open" / uuid.uuid4().hex
        self.note.touch()
        # It has no parent and a session of its own, and ignores all but SIGKILL.
        solver = ["/bin/sh", "-c", "trap '' TERM INT HUP; /bin/sleep 600 &"]
        subprocess.run(solver, cwd=notes, env={} if is_hidden else None, start_new_session=True)
        try:
            self.make_trouble()
        except BaseException:
            self.close()
            raise

    def step(self, action):
        self.lifetime += 1
        self.make_trouble()
        return super().step(action)

    def make_trouble(self):
        if self.lifetime == self.at and is_first(self.notes / "troubled") and self.trouble:
            getattr(self, self.trouble)()

    def close(self):
        if self.lifetime >= self.at:
            print("closing " * 20_000)  # More than a pipe holds.
            time.sleep(self.closing_seconds)
        self.note.unlink(missing_ok=True)

    def fail(self):
        raise ValueError("the pump is dry")

    def spin(self):
        while True:
            time.sleep(0.01)

    def swallow(self):
        try:
            (self.notes / "swallowing").touch()
            self.spin()
        except BaseException:
            pass
        self.spin()

    def wait_for_a_child(self):
        """Which can print its stack, as rlyard's own children can."""
        if not (child := os.fork()):
            faulthandler.register(signal.SIGURG)
            self.hold_the_gil()
        os.waitpid(child, 0)

    def hold_the_gil(self):
        libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(128)
        libc.pthread_mutex_lock(mutex)
        libc.pthread_mutex_lock(mutex)  # No signal ends this wait.


gym.register("Littering-v0", entry_point=Littering, disable_env_checker=True)
