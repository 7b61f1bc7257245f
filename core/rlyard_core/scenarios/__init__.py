"""Playing an evaluation's policies in its scenarios. One policy in one scenario is a cell."""

from rlyard_core.scenarios.cell import play_cell

__all__ = ["play_cell"]
