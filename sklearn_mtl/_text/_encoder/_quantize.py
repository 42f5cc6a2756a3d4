"""Rewrite a graph's products with constant weights to run in integers.

For a token's vector x and a column w of the weights, with m = max|x| and s = max|w| / 63,

    x . w  ~  m s / 127 * (round(127 x / m) . round(w / s)).

ONNX Runtime's own dynamic quantisation takes one range for a whole batch. Here each token has its
own, so a text does not depend on its companions, and one large token does not blur the others.
"""

from collections import Counter

import numpy as np
import onnx
from onnx.helper import make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

#: x86 without VNNI adds pairs of products in 16 bits, which weights of 8 bits would overflow.
_WEIGHT_LEVELS = 63
_STEP, _ZERO, _TINY, _LAST = "int8/step", "int8/zero", "int8/tiny", "int8/last"


def quantize(model: onnx.ModelProto) -> bool:
    """Change the model in place. Return whether it had anything to change."""
    graph = model.graph
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    opset = opsets.get("", opsets.get("ai.onnx", 0))
    # Older opsets lack the operators, and a subgraph may use any weight unseen.
    if opset < 11 or any(node.op_type in ("If", "Loop", "Scan") for node in graph.node):
        return False
    uses = Counter(name for node in graph.node for name in node.input)
    uses.update(entry.name for entry in graph.input)
    weights = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == tensor.FLOAT and uses[tensor.name] == 1
    }
    nodes, rounded = [], set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (x, w), (y,) = node.input, node.output
        if x not in rounded:
            rounded.add(x)
            nodes += _round_tokens(x, opset)
        matrix = to_array(weights[w])
        steps = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-30)) / _WEIGHT_LEVELS
        weights[w].CopyFrom(from_array(np.rint(matrix / steps).astype(np.int8), w))
        graph.initializer.append(from_array(steps, f"{w}/steps"))
        inputs = [f"{x}/rounded", w, _STEP, f"{w}/steps", _ZERO]
        nodes += [
            make_node("MatMulIntegerToFloat", inputs, [f"{y}/scaled"], domain="com.microsoft"),
            make_node("Mul", [f"{y}/scaled", f"{x}/range"], [y]),
        ]
    if not rounded:
        return False
    n_old = len(graph.node)
    graph.node.extend(nodes)
    del graph.node[:n_old]
    graph.initializer.extend(
        [
            from_array(np.array(1 / 127, np.float32), _STEP),
            from_array(np.array(128, np.uint8), _ZERO),
            from_array(np.array(1e-30, np.float32), _TINY),
            from_array(np.array([-1], np.int64), _LAST),
        ]
    )
    if "com.microsoft" not in opsets:
        model.opset_import.append(make_opsetid("com.microsoft", 1))
    return True


def _round_tokens(x: str, opset: int) -> list[onnx.NodeProto]:
    if opset >= 18:
        largest = make_node("ReduceMax", [f"{x}/size", _LAST], [f"{x}/largest"])
    else:
        largest = make_node("ReduceMax", [f"{x}/size"], [f"{x}/largest"], axes=[-1])
    return [
        make_node("Abs", [x], [f"{x}/size"]),
        largest,
        make_node("Add", [f"{x}/largest", _TINY], [f"{x}/range"]),
        make_node("Div", [x, f"{x}/range"], [f"{x}/unit"]),
        make_node("QuantizeLinear", [f"{x}/unit", _STEP, _ZERO], [f"{x}/rounded"]),
    ]
