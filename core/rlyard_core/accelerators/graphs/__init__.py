"""The `cuda_graph` back end: eager's own functions, captured once and replayed.

On a GPU, launching a small network's kernels one by one takes far longer than running them.
"""
