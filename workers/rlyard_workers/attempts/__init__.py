"""One turn of a worker at a job or an evaluation, from its claim to its end."""
