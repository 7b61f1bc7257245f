"""The same training, with gradients derived by hand and compiled for the CPU by Numba.

For small networks torch spends most of its time dispatching operations and recording them for
autograd. Here one call acts on a batch, and one makes a round of updates, in the parameters' own
memory. `kernels/` holds what is compiled, and the files beside it join that to the learners.
"""
