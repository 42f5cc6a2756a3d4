"""A sentence model small enough to write in a test, and the same model in NumPy.

Its words are w0 to w39, and ``query``. ``tests/saved/encoder`` is what `write_model` wrote with
its defaults.
"""

import json

import numpy as np
import onnx
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array

TOKENS = ["[UNK]", "[CLS]", "[SEP]", "query", *(f"w{number}" for number in range(40))]
WIDTH, POSITIONS = 16, 24


def weights(seed=0):
    rng = np.random.default_rng(seed)
    rows = {"words": len(TOKENS), "places": POSITIONS, "mix": WIDTH, "last": WIDTH}
    return {name: rng.normal(size=(n, WIDTH)).astype(np.float32) / 3 for name, n in rows.items()}


def token_vectors(text, limit=POSITIONS, seed=0):
    """Each token sees the largest of all, so padding or a wrong cut would show."""
    w = weights(seed)
    words = [TOKENS.index(word) if word in TOKENS else 0 for word in text.split()]
    ids = [1, *words[: limit - 2], 2]
    x = w["words"][ids].astype(float) + w["places"][: len(ids)]
    return np.tanh((x + x.max(axis=0)) @ w["mix"]) @ w["last"]


def graph(arrays, opset=17):
    def largest(x, y):
        if opset >= 18:
            return make_node("ReduceMax", [x, "one"], [y])
        return make_node("ReduceMax", [x], [y], axes=[1])

    nodes = [
        make_node("Gather", ["words", "input_ids"], ["meaning"]),
        make_node("Gather", ["places", "position_ids"], ["place"]),
        make_node("Add", ["meaning", "place"], ["x"]),
        largest("x", "context"),
        make_node("Add", ["x", "context"], ["sum"]),
        make_node("MatMul", ["sum", "mix"], ["mixed"]),
        make_node("Tanh", ["mixed"], ["hidden"]),
        make_node("MatMul", ["hidden", "last"], ["last_hidden_state"]),
    ]
    names = "input_ids", "attention_mask", "position_ids"
    inputs = [make_tensor_value_info(name, onnx.TensorProto.INT64, ["n", "m"]) for name in names]
    output = make_tensor_value_info("last_hidden_state", onnx.TensorProto.FLOAT, None)
    tensors = [from_array(a, name) for name, a in (arrays | {"one": np.array([1])}).items()]
    whole = make_graph(nodes, "tiny", inputs, [output], tensors)
    return make_model(whole, opset_imports=[make_opsetid("", opset)], ir_version=8)


def write_json(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def tokenizer():
    """As in real files, its own truncation and padding are not those of the model."""
    return {
        "version": "1.0",
        "truncation": {"max_length": 5, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": {"Fixed": 9}, "direction": "Right", "pad_token": "[UNK]"}
        | {"pad_to_multiple_of": None, "pad_id": 0, "pad_type_id": 0},
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "decoder": None,
        "model": {
            "type": "WordLevel",
            "vocab": {token: number for number, token in enumerate(TOKENS)},
            "unk_token": "[UNK]",
        },
    }


def write_model(folder, model=None):
    config = {"max_position_embeddings": POSITIONS}
    write_json(folder, {"tokenizer.json": tokenizer(), "config.json": config})
    onnx.save(model or graph(weights()), folder / "model.onnx")
    return folder
