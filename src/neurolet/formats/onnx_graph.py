"""Writing an ONNX graph as arithmetic: each operator called adds a node and returns its name."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import neurolet
from neurolet.extras import require

OPSETS = {"": 17, "ai.onnx.ml": 2, "com.microsoft": 1}
OPSET_FOR_STRINGS = 20
TWO_RESULTS = ("StringSplit", "TopK")  # of which only the first is wanted


class Graph:
    """`taken` has the names of the inputs and outputs, which no inner value may have."""

    def __init__(self, taken: Collection[str]) -> None:
        self.onnx = require("onnx", "onnx")
        self._taken = set(taken)
        self._graph = self.onnx.GraphProto(name="model")

    def __call__(self, operator: str, *operands: ArrayLike, **attributes: object) -> str:
        """An operand is a value's name, or a constant. Python's own numbers have 64 bits."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        results = [self._fresh(operator.lower()) for _ in range(1 + (operator in TWO_RESULTS))]
        self._graph.node.append(self.onnx.helper.make_node(operator, names, results, **attributes))
        return results[0]

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=self._type(dtype))

    def side_by_side(self, values: Sequence[str]) -> str:
        return values[0] if len(values) == 1 else self("Concat", *values, axis=1)

    def columns(self, value: str, width: int, which: np.ndarray) -> str:
        """Some columns of a (rows, `width`) value."""
        is_all = np.array_equal(which, np.arange(width))
        return value if is_all else self("Gather", value, which, axis=1)

    def input(self, name: str, dtype: DTypeLike, width: int) -> str:
        self._graph.input.append(self._declare(name, dtype, width))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, width: int | None) -> None:
        """With no `width`, it has the shape (rows,)."""
        value = self("Identity", value) if width else self("Reshape", value, [-1])
        self._graph.node[-1].output[0] = name
        self._graph.output.append(self._declare(name, dtype, width))

    def finish(self, metadata: dict[str, str]) -> bytes:
        helper = self.onnx.helper
        domains = sorted({node.domain for node in self._graph.node})
        has_strings = any(node.op_type == "StringSplit" for node in self._graph.node)
        opsets = OPSETS | ({"": OPSET_FOR_STRINGS} if has_strings else {})
        model = helper.make_model(
            self._graph,
            opset_imports=[helper.make_opsetid(domain, opsets[domain]) for domain in domains],
            ir_version=9 if has_strings else 8,
            producer_name="neurolet",
            producer_version=neurolet.__version__,
        )
        helper.set_model_props(model, metadata)
        content = model.SerializeToString()
        self.onnx.checker.check_model(content, full_check=True)
        return content

    def _declare(self, name: str, dtype: DTypeLike, width: int | None) -> object:
        shape = ["rows", width] if width else ["rows"]
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def _type(self, dtype: DTypeLike) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: ArrayLike) -> str:
        name = self._fresh("constant")
        self._graph.initializer.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _fresh(self, stem: str) -> str:
        name = f"{stem}_{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
