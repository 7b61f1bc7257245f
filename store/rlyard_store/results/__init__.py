"""What jobs produce: metrics, logs, checkpoints, exports and videos."""
