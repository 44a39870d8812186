"""Writing an ONNX graph as arithmetic: each operator called adds a node and returns its name."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import neurolet
from neurolet.extras import require

OPSETS = {"": 17, "ai.onnx.ml": 2}
IR_VERSION = 8


class Graph:
    """`taken` has the names of the inputs and outputs, which no inner value may have."""

    def __init__(self, taken: Collection[str]) -> None:
        self.onnx = require("onnx", "onnx")
        self._taken = set(taken)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is a value's name, or a NumPy array or scalar."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = self._fresh(operator.lower())
        self._nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=self._type(dtype))

    def side_by_side(self, values: list[str]) -> str:
        return values[0] if len(values) == 1 else self("Concat", *values, axis=1)

    def columns(self, value: str, width: int, which: Any) -> str:
        """Some columns of a (rows, `width`) value."""
        if np.array_equal(which, np.arange(width)):
            return value
        return self("Gather", value, np.asarray(which, np.int64), axis=1)

    def input(self, name: str, dtype: DTypeLike, width: int) -> str:
        self._inputs.append(self._declare(name, dtype, [width]))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, *width: int) -> None:
        self._nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declare(name, dtype, width))

    def finish(self, metadata: dict[str, str]) -> bytes:
        helper = self.onnx.helper
        graph = helper.make_graph(
            self._nodes, "model", self._inputs, self._outputs, self._constants
        )
        domains = sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in domains],
            ir_version=IR_VERSION,
            producer_name="neurolet",
            producer_version=neurolet.__version__,
        )
        helper.set_model_props(model, metadata)
        content = model.SerializeToString()
        self.onnx.checker.check_model(content, full_check=True)
        return content

    def _declare(self, name: str, dtype: DTypeLike, width: Any) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *width])

    def _type(self, dtype: DTypeLike) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: Any) -> str:
        name = self._fresh("constant")
        self._constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _fresh(self, stem: str) -> str:
        name = f"{stem}_{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
