"""How a program follows a training run."""


class Observer:
    """Hears from a training run. Override what you need."""

    def on_progress(self) -> None:
        """Called very often: in training, also within a long rollout, and in evaluation."""

    def on_metrics(self, step: int, values: dict[str, float]) -> None:
        """Called at most once for a step."""

    def on_checkpoint(self, eval_return: float | None) -> None:
        """A checkpoint is due: call `Trainer.save`. The return is of this very step, or None.

        With a return, `Trainer.summary.last_objective` is of this step too.
        """

    def on_video(self, step: int, content: bytes) -> None:
        """With `evaluation.video`, an MP4 file of the evaluation's first episode."""

    def should_stop(self) -> bool:
        """True ends `Trainer.train` after a checkpoint."""
        return False
