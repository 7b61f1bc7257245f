"""Which job runs where: the queue, the workers, claims and changes of state."""
