"""The ONNX graph of a BERT, RoBERTa or MPNet model that comes only as ``model.safetensors``.

With x the normalised sum of a token's embeddings, each layer computes

    x = norm(x + dense(softmax(q k' / sqrt(d) + bias) v))    q, k, v = dense(x), for each head
    x = norm(x + dense(gelu(dense(x))))

Only MPNet has the bias, which depends on the distance between two tokens. Batches hold no padding,
so there is no mask.
"""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array
from safetensors.numpy import load_file

from ._settings import FIRST_POSITIONS, read_json

#: What a layer calls its query, key, value, their output, and the norm after it.
_BERT_PARTS = "self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"
_MPNET_PARTS = "attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"
_WORDS = "embeddings.word_embeddings.weight"


def bert_graph(file: Path) -> onnx.ModelProto:
    config = read_json(file.with_name("config.json"))
    family = config.get("model_type")
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    unusual = [key for key in usual if config.get(key, usual[key]) != usual[key]]
    # With auto_map, the repository's own code defines the network, whatever its family.
    if family not in FIRST_POSITIONS or unusual or "auto_map" in config:
        raise ValueError(
            f"Only plain {', '.join(FIRST_POSITIONS)} models are read from safetensors, and this "
            f"{family} model is not one. Export it to ONNX, or use a SentenceTransformer."
        )
    return _Builder(config, load_file(file)).build()


class _Builder:
    def __init__(self, config: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
        # A model that was saved with a head has the encoder under a name such as "bert.".
        root = next((key.removesuffix(_WORDS) for key in tensors if key.endswith(_WORDS)), "")
        self.config, self.tensors = config, {k.removeprefix(root): v for k, v in tensors.items()}
        self.names = map("v{}".format, count())
        inputs = [
            make_tensor_value_info(name, onnx.TensorProto.INT64, ["texts", "tokens"])
            for name in ("input_ids", "position_ids")
        ]
        graph = make_graph([], "encoder", inputs, [])
        self.model = make_model(graph, opset_imports=[make_opsetid("", 20)], ir_version=9)

    def build(self) -> onnx.ModelProto:
        family = self.config["model_type"]
        places = self.weight("embeddings.position_embeddings.weight")[FIRST_POSITIONS[family] :]
        if family == "mpnet":
            parts, bias = _MPNET_PARTS, self.distance_bias(len(places))
        else:
            parts, bias = _BERT_PARTS, None
            places = places + self.weight("embeddings.token_type_embeddings.weight")[0]
        words = self.op("Gather", self.weight(_WORDS), "input_ids")
        x = self.norm(words, self.op("Gather", places, "position_ids"), "embeddings.LayerNorm")
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            *projections, output, norm = (f"{layer}.attention.{part}" for part in parts)
            x = self.norm(x, self.dense(self.attend(x, projections, bias), output), norm)
            hidden = self.op("Gelu", self.dense(x, f"{layer}.intermediate.dense"))
            x = self.norm(
                x, self.dense(hidden, f"{layer}.output.dense"), f"{layer}.output.LayerNorm"
            )
        self.model.graph.output.append(make_tensor_value_info(x, onnx.TensorProto.FLOAT, None))
        return self.model

    def attend(self, x: str, projections: list[str], bias: str | None) -> str:
        n_heads = self.config["num_attention_heads"]
        size = self.config["hidden_size"] // n_heads
        split = np.array([0, 0, n_heads, size])
        q, k, v = (
            self.op("Transpose", self.op("Reshape", self.dense(x, name), split), perm=order)
            for name, order in zip(
                projections, [(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)], strict=True
            )
        )
        scores = self.op("Mul", self.op("MatMul", q, k), np.array(size**-0.5, np.float32))
        shares = self.op("Softmax", self.op("Add", scores, bias) if bias else scores)
        mixed = self.op("Transpose", self.op("MatMul", shares, v), perm=(0, 2, 1, 3))
        return self.op("Reshape", mixed, np.array([0, 0, -1]))

    def distance_bias(self, n_positions: int) -> str:
        """Each direction has 16 buckets: 8 for one distance each, and 8 that widen up to 128."""
        offsets = np.arange(1 - n_positions, n_positions)
        distances = np.abs(offsets)
        far = 8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int)
        buckets = np.where(distances < 8, distances, np.minimum(far, 15)) + 16 * (offsets > 0)
        table = self.weight("encoder.relative_attention_bias.weight")[buckets].T
        positions = self.op("Gather", "position_ids", np.array(0))
        offset = self.op("Sub", positions, self.op("Unsqueeze", positions, np.array([1])))
        return self.op("Gather", table, self.op("Add", offset, np.array(n_positions - 1)), axis=1)

    def dense(self, x: str, name: str) -> str:
        product = self.op("MatMul", x, self.weight(f"{name}.weight").T)
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def norm(self, x: str, y: str, name: str) -> str:
        scale, shift = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        epsilon = self.config.get("layer_norm_eps", 1e-12)
        return self.op("LayerNormalization", self.op("Add", x, y), scale, shift, epsilon=epsilon)

    def weight(self, name: str) -> np.ndarray:
        older = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        if name not in self.tensors and older not in self.tensors:
            raise ValueError(f"It lacks the weights {name}.")
        return self.tensors.pop(name if name in self.tensors else older).astype("f4", copy=False)

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return the name of its output."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.model.graph.node.append(
            make_node(kind, names, [name := next(self.names)], **attributes)
        )
        return name

    def constant(self, value: np.ndarray) -> str:
        self.model.graph.initializer.append(from_array(value, name := next(self.names)))
        return name
