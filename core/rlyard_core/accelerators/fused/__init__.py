"""The same gradients, derived by hand and computed by NumPy in the parameters' own memory.

For small networks torch spends most of its time dispatching operations and recording them for
autograd. Here a layer is two or three calls into buffers that are made once. A name that starts
with `d_` is the gradient of the loss with respect to the rest of the name.
"""
