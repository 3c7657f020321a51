"""Layers and activations as ONNX nodes, from operators that runtimes have in both precisions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .. import activations as a
from .. import layers
from .._base.arrays import Array
from .._network.network import Network, Node
from ._graph import Graph

_Converter = Callable[[Graph, Any, str, list[Array]], str]


def _dense(g: Graph, layer: layers.Dense, x: str, arrays: list[Array]) -> str:
    x = g("Gemm", x, *arrays)
    return x if layer.activation is None else _convert(g, layer.activation, x, [])


def _in_turn(g: Graph, x: str) -> str:
    for child in g.children:
        x = child(x)
    return x


def _normalized(g: Graph, centred: str, variance: Any, epsilon: float, arrays: list[Array]) -> str:
    standard = g("Div", centred, g("Sqrt", g("Add", variance, epsilon)))
    return g("Add", g("Mul", standard, arrays[0]), arrays[1])


def _layer_norm(g: Graph, layer: layers.LayerNormalization, x: str, arrays: list[Array]) -> str:
    width = len(arrays[0])
    centred = g("Sub", x, g("Div", g.row_sums(x), width))
    variance = g("Div", g.row_sums(g("Mul", centred, centred)), width)
    return _normalized(g, centred, variance, layer.epsilon, arrays)


def _batch_norm(g: Graph, layer: layers.BatchNormalization, x: str, arrays: list[Array]) -> str:
    return _normalized(g, g("Sub", x, arrays[2]), arrays[3], layer.epsilon, arrays)


def _leaky(g: Graph, x: str, slope: Any) -> str:
    return g("Add", g("Relu", x), g("Mul", g("Min", x, 0), slope))


def _elu(g: Graph, x: str, alpha: float) -> str:
    return g("Add", g("Relu", x), g("Mul", g("Sub", g("Exp", g("Min", x, 0)), 1), alpha))


def softplus(g: Graph, x: str) -> str:
    return g("Add", g("Relu", x), g("Log", g("Add", g("Exp", g("Neg", g("Abs", x))), 1)))


def _gelu(g: Graph, gelu: a.GELU, x: str, arrays: list[Array]) -> str:
    z = g("Clip", x, -10, 10)
    inner = g("Mul", z, g("Add", g("Mul", g("Mul", z, z), gelu.cubic), gelu.linear))
    return g("Mul", x, g("Add", g("Mul", g("Tanh", inner), 0.5), 0.5))


# By exact class: a subclass may compute something else.
_CONVERTERS: dict[type[Any] | str, _Converter] = {
    layers.Activation: lambda g, layer, x, _: _convert(g, layer.activation, x, []),
    layers.BatchNormalization: _batch_norm,
    layers.Dense: _dense,
    layers.LayerNormalization: _layer_norm,
    layers.PReLU: lambda g, _, x, arrays: _leaky(g, x, arrays[0]),
    layers.Residual: lambda g, _, x, __: g("Add", x, _in_turn(g, x)),
    layers.Sequential: lambda g, _, x, __: _in_turn(g, x),
    a.ELU: lambda g, elu, x, _: _elu(g, x, elu.alpha),
    a.GELU: _gelu,
    a.HardSigmoid: lambda g, _, x, __: g("Clip", g("Add", g("Div", x, 6), 0.5), 0, 1),
    a.HardTanh: lambda g, _, x, __: g("Clip", x, -1, 1),
    a.Identity: lambda g, _, x, __: x,
    a.LeakyReLU: lambda g, leaky, x, _: _leaky(g, x, leaky.negative_slope),
    a.Logistic: lambda g, _, x, __: g("Sigmoid", x),
    a.Mish: lambda g, _, x, __: g("Mul", x, g("Tanh", softplus(g, x))),
    a.ReLU: lambda g, _, x, __: g("Relu", x),
    a.ReLU6: lambda g, _, x, __: g("Clip", x, 0, 6),
    a.SELU: lambda g, selu, x, _: g("Mul", _elu(g, x, selu.alpha), selu.scale),
    a.SiLU: lambda g, _, x, __: g("Mul", x, g("Sigmoid", x)),
    a.Softplus: lambda g, _, x, __: softplus(g, x),
    a.Softsign: lambda g, _, x, __: g("Div", x, g("Add", g("Abs", x), 1)),
    a.Tanh: lambda g, _, x, __: g("Tanh", x),
}


def register_converter(plugin: type[Any] | str, converter: _Converter) -> None:
    """Make a custom layer or activation exportable.

    Parameters
    ----------
    plugin
        Its class, or the name that was given to `register_activation`.
    converter
        ``converter(graph, plugin, x, arrays)`` adds nodes to a `Graph` and returns the name of
        the output. ``x`` names the input, and ``arrays`` are a layer's weights and statistics.
        A container converts its children by calling those of ``graph.children``.
    """
    _CONVERTERS[plugin] = converter


def _convert(g: Graph, plugin: Any, x: str, arrays: list[Array]) -> str:
    key = plugin.name if isinstance(plugin, a.FunctionPair) else type(plugin)
    if key not in _CONVERTERS:
        name = repr(key) if isinstance(key, str) else key.__name__
        raise ValueError(
            f"{name} has no ONNX converter. Add one with "
            f"skshallow.onnx.register_converter({name}, converter)."
        )
    return _CONVERTERS[key](g, plugin, x, arrays)


def _convert_node(g: Graph, node: Node, values: Array, x: str) -> str:
    if node.layer.training_only:
        return x
    children = [partial(_convert_node, g, child, values) for child in node.children]
    arrays = [slot.of(values) for slot in node.weights + node.statistics]
    return _convert(g.with_children(children), node.layer, x, arrays)


def convert_network(g: Graph, network: Network, x: str) -> str:
    """Return the logits."""
    for node in network.nodes:
        x = _convert_node(g, node, network.values, x)
    return x
