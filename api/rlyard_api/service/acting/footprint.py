"""How many observations a policy can take at once, going by the tensors in its ONNX graph."""

import math

import onnx

_SLICE_BYTES = 4_000_000  # Fragments of the heap can hold several times this.
_MOST_ROWS = 1000
_OUTPUT_VALUE_BYTES = 80  # As a Python number, and as JSON.
_SMALL_CONSTANT_BYTES = 1024  # Shapes, axes and the like, whose values decide other shapes.


def rows_at_once(content: bytes) -> int:
    """A graph whose sizes cannot be told beforehand takes one at a time."""
    model = onnx.load_model_from_string(content)
    del model.graph.value_info[:]
    for constant in model.graph.initializer:
        if constant.ByteSize() > _SMALL_CONSTANT_BYTES:
            constant.ClearField("raw_data")  # Inference would copy the weights.
    one, two = _bytes_for(model, 1), _bytes_for(model, 2)
    if one is None or two is None:
        return 1
    return min(max(_SLICE_BYTES // max(two - one, 1), 1), _MOST_ROWS)


def _bytes_for(model: onnx.ModelProto, rows: int) -> int | None:
    """Of all tensors together, which is more than are ever alive at once."""
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = rows
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    types = {t.name: t.type.tensor_type for t in (*graph.input, *graph.value_info, *graph.output)}
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return None  # A loop or a branch, with tensors of its own.
    outputs, total = {tensor.name for tensor in graph.output}, 0
    made = (name for node in graph.node for name in node.output if name)
    for name in (*(tensor.name for tensor in graph.input), *made):
        if name not in types or not types[name].HasField("shape"):
            return None
        if not all(dim.HasField("dim_value") for dim in types[name].shape.dim):
            return None
        width = onnx.helper.tensor_dtype_to_np_dtype(types[name].elem_type).itemsize
        values = math.prod(dim.dim_value for dim in types[name].shape.dim)
        total += values * (_OUTPUT_VALUE_BYTES if name in outputs else width)
    return total
