"""Compiled functions. They allocate nothing, and Numba does not check their indices.

So an `entry_point` checks the arrays that change from call to call. Those that are bound to it
once are made to fit, in the files beside this folder.

A name that starts with `d_` is the gradient of the loss with respect to the rest of the name.
Python's floats are float64, so a loop that should run in vectors spells its constants `f32(...)`.
"""
