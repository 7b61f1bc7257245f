"""Compiled functions. They allocate nothing, and Numba does not check their indices.

So each `entry_point` begins by checking that its arrays fit each other. A name that starts with
`d_` is the gradient of the loss with respect to the rest of the name. Python's floats are float64,
so a loop that should run in vectors spells its constants `f32(...)`.
"""
