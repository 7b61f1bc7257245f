"""Flags in an episode's report. They travel with its metrics, but lead to warnings, not charts."""

FLAG_PREFIX = "flag/"

LATE_REWARD = FLAG_PREFIX + "late_reward"  # An agent was paid while it was not in the game.
TIMED_OUT = FLAG_PREFIX + "timed_out"  # A time limit ended this episode of an evaluation.
CUT = FLAG_PREFIX + "cut"  # That limit was `evaluation.max_episode_steps`.
LOST = FLAG_PREFIX + "lost"  # A fault ended it, so it has no return.
HIDDEN_ENDING = FLAG_PREFIX + "hidden_ending"  # It was cut, and its last observation not given.


def found_flag(key: str) -> str:
    """Says that `info` held a number at this key, which a sum of 0 does not show."""
    return f"{FLAG_PREFIX}info/{key}"
