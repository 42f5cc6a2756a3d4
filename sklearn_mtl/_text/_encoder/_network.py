"""A transformer on ONNX Runtime: from the tokens of texts of one length to a vector for each."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
#: Operators that take their range from the whole batch.
_BATCH_RANGES = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul"}


class Network:
    """Runs on the calling thread, so any number of threads can share it."""

    def __init__(self, model: onnx.ModelProto, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised as well.
        content = str(file) if external_files(model) else model.SerializeToString()
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._types = {
            entry.name: np.int32 if entry.type == "tensor(int32)" else np.int64
            for entry in self._session.get_inputs()
        }
        if "input_ids" not in self._types or self._types.keys() - _INPUTS:
            raise ValueError(f"It takes {', '.join(self._types)}, so it is no encoder of texts.")
        outputs = [entry.name for entry in self._session.get_outputs()]
        self._output = min({"last_hidden_state", "token_embeddings"} & {*outputs} or outputs[:1])
        self.takes_batches = _BATCH_RANGES.isdisjoint(node.op_type for node in model.graph.node)

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        values = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        inputs = {name: values[name].astype(dtype) for name, dtype in self._types.items()}
        (tokens,) = self._session.run([self._output], inputs)
        if tokens.shape[:-1] != ids.shape:
            raise ValueError(f"Its output {self._output} does not have a vector for each token.")
        return tokens.astype(np.float32, copy=False)


def external_files(model: onnx.ModelProto) -> list[str]:
    """Return the files beside the graph that hold its weights, as those over 2 GB need."""
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    return sorted({entry.value for entry in entries if entry.key == "location"})
