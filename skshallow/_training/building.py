"""New nets: from layers to a tree with a place for each parameter, and its starting values."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._base.arrays import Array, aligned
from .._code import opened
from .._columns.encoding import Encoding
from .._columns.labels import Labels
from .._network.model import Member, Model
from .._network.network import Network, Node, Slot
from ..activations import Logistic
from ..layers import Activation, Dense, Dropout, GaussianNoise, Layer, Parameter, Sequential
from . import monotonic, sizing
from .settings import Settings

MAX_WEIGHTS = 2**28


def refuse_too_many_weights(count: int, what: str) -> None:
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"{what} would have at least {count:,} weights; the limit is {MAX_WEIGHTS:,}. Use "
            "fewer units, columns, classes or estimators."
        )


def add_members(
    settings: Settings, model: Model, seeds: list[int], effort: sizing.Effort, alike: bool = False
) -> None:
    """Give a model its untrained nets."""
    labels, encoding, tally = model.labels, model.encoding, model.tally
    for index, seed in enumerate(seeds):
        if settings.layers is None:
            hidden, chosen = sizing.hidden_layers(
                settings, effort, sizing.variant_of(0 if alike else index)
            )
            layers = [*hidden, Dense(labels.n_outputs)]
        else:
            layers, chosen = with_output_layer(settings.layers, labels), {}
        network = build_network(layers, settings, encoding, np.random.default_rng([seed, 0]))
        if not network.output_bias.any():
            # Starting at the class frequencies spares a rare class thousands of steps.
            network.output_bias[...] = tally.prior_logits(labels)
        model.members.append(Member(network, seed, chosen=chosen))
    monotonic.start_within_bounds(model)


def looks_like_output(layer: Layer) -> bool:
    """Whether this is one of Keras's habitual output layers."""
    return _is_sigmoid(layer, units=1) or (type(layer) is Dense and layer.activation == "softmax")


def _is_sigmoid(layer: Layer, units: int) -> bool:
    if type(layer) is not Dense or layer.units != units:
        return False
    return layer.activation in ("sigmoid", "logistic") or type(layer.activation) is Logistic


def _with_plain_end(layers: list[Layer]) -> list[Layer]:
    """Return the layers with an output layer, if they end in one, spelt as a single Dense."""
    match layers:
        case [*rest, Sequential() as last] if type(last) is Sequential:
            last.validate()
            spelt = [*rest, *_with_plain_end(last.children())]
        case [*rest, Dense(activation=None) as dense, Activation() as g]:
            spelt = [*rest, replace(dense, activation=g.activation)]
        case _:
            return layers
    return spelt if looks_like_output(spelt[-1]) else layers


def with_output_layer(layers: Sequence[Layer], labels: Labels) -> list[Layer]:
    """Add the layer that gives the logits, unless the last one is meant to be that."""
    layers = _with_plain_end(list(layers))
    last, count = layers[-1] if layers else None, len(labels.classes)
    if not isinstance(last, Dense):
        return [*layers, Dense(labels.n_outputs)]
    if last.activation == "softmax":
        fits = last.units == count and not labels.multilabel
    else:
        fits = _is_sigmoid(last, labels.n_outputs) and not labels.softmax
    if fits:
        return [*layers[:-1], replace(last, units=labels.n_outputs, activation=None, use_bias=True)]
    if looks_like_output(last):
        raise ValueError(
            f"{last!r} looks like an output layer, but y has {count} "
            f"{'labels' if labels.multilabel else 'classes'}. Leave it out: the right one is added."
        )
    return [*layers, Dense(labels.n_outputs)]


def build_network(
    layers: Sequence[Layer], settings: Settings, encoding: Encoding, rng: np.random.Generator
) -> Network:
    """Return an untrained net of these layers, the last of which gives the logits."""
    builder = _Builder(settings, encoding, rng)
    nodes = builder.chain(layers[:-1], encoding.width, True)
    width = nodes[-1].n_outputs if nodes else encoding.width
    nodes.append(builder.node(layers[-1], width, _passes_input(nodes), is_output=True))
    network = Network(nodes, aligned((builder.n_weights + builder.n_statistics,), settings.dtype))
    for node in network.walk():
        for slot in node.statistics:
            slot.start += builder.n_weights
        layer = node.layer
        noisy = isinstance(layer, GaussianNoise) or (isinstance(layer, Dropout) and layer.rate)
        if noisy and settings.optimizer is None:
            raise ValueError(
                "L-BFGS needs a loss without noise. Remove dropout, or change the solver."
            )
    for slot, array in builder.starts:
        slot.of(network.values)[...] = array
    return network


def _passes_input(nodes: list[Node]) -> bool:
    """Whether each output of these layers still stands for one input."""
    inner = [each for node in nodes for each in node.walk()]
    return all(node.linear is None and node.n_inputs == node.n_outputs for node in inner)


class _Builder:
    """Gives each array the next place in the flat vector. Statistics are counted on their own."""

    def __init__(self, settings: Settings, encoding: Encoding, rng: np.random.Generator) -> None:
        self._settings, self._encoding, self._rng = settings, encoding, rng
        self.n_weights = self.n_statistics = 0
        self.starts: list[tuple[Slot, Any]] = []

    def chain(self, layers: Sequence[Layer], n_inputs: int, reads_input: bool) -> list[Node]:
        nodes: list[Node] = []
        for layer in layers:
            width = nodes[-1].n_outputs if nodes else n_inputs
            nodes.append(self.node(layer, width, reads_input and _passes_input(nodes)))
        return nodes

    def node(self, given: Layer, n_inputs: int, reads_input: bool, is_output: bool = False) -> Node:
        given = opened(given)
        if getattr(given, "activation", None) == "softmax":
            raise ValueError('"softmax" is the activation of the output layer only, which is last.')
        layer = copy.deepcopy(given).resolved(self._settings.resolve)
        node = Node(layer, n_inputs, layer.output_width(n_inputs), [], [], [])
        usual = sizing.initializer(self._settings, self._encoding, layer, reads_input, is_output)
        for parameter in layer.parameters(n_inputs):
            shape = tuple(map(int, parameter.shape))
            slot = self._place(node, shape)
            slot.penalised, slot.l1, slot.l2 = parameter.penalised, parameter.l1, parameter.l2
            slot.reads_input = reads_input and slot.penalised and shape[:-1] == (n_inputs,)
            self.starts.append((slot, self._draw(parameter, n_inputs, usual)))
        for array in layer.initial_weights(n_inputs, self._rng):
            self.starts.append((self._place(node, np.shape(array)), array))
        for array in layer.initial_statistics(n_inputs):
            node.statistics.append(Slot(self.n_statistics, np.shape(array)))
            self.starts.append((node.statistics[-1], array))
            self.n_statistics += np.size(array)
        children = layer.children()
        for chain in [children] if layer.chained else [[child] for child in children]:
            node.children += self.chain(chain, n_inputs, reads_input)
        if "initializer" in layer.named:
            vars(layer)["initializer"] = None  # it has done its work, and need not be saved
        return node

    def _place(self, node: Node, shape: tuple[int, ...]) -> Slot:
        node.weights.append(Slot(self.n_weights, shape))
        self.n_weights += math.prod(shape)
        n_nets = self._settings.n_estimators
        refuse_too_many_weights(self.n_weights * n_nets, f"{n_nets} net(s) with a {shape} array")
        return node.weights[-1]

    def _draw(self, parameter: Parameter, n_inputs: int, usual: Any) -> Array | float:
        shape, given, resolve = parameter.shape, parameter.initializer, self._settings.resolve
        if isinstance(given, Real):
            return float(given)
        initializer = resolve("initializer", usual if given is None else given).resolved(resolve)
        wanted: tuple[int, ...]
        if len(shape) == 1:
            drawn, wanted = initializer.draw_bias(n_inputs, shape[0], self._rng), shape
        else:
            wanted = math.prod(shape[:-1]), shape[-1]
            drawn = initializer.draw(*wanted, self._rng)
        if np.shape(drawn) != wanted:
            raise ValueError(f"{initializer!r} drew the shape {np.shape(drawn)}, not {wanted}.")
        return np.reshape(drawn, shape)
