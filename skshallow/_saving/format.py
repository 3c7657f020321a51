"""The saved format: an estimator's attributes as plain data, with a version.

None, numbers, strings, lists and NumPy arrays stand for themselves. Any other value becomes a
tuple that starts with a tag. Only users' own objects are not plain: see _code. Pickles name the
estimator's class by its module, so ShallowNetClassifier and TableEncoder may not move.
"""

import dataclasses
import inspect
import json
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from sklearn import config_context
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .. import activations, callbacks, initializers, layers, losses, optimizers, schedules
from .._base.plugin import Plugin
from .._code import Sealed
from . import columns, nets

#: Raise this with any change to a saved record, plugin or parameter, and add a migration.
FORMAT = 2

_RECORDS: dict[str, type[Any]] = {kind.__name__: kind for kind in (*columns.RECORDS, *nets.RECORDS)}
_FORMAT_1 = columns.FROM_FORMAT_1 | nets.FROM_FORMAT_1
_PLAIN = {type(None), bool, int, float, str}
_ROUTED_METHODS = ("fit", "partial_fit", "score")
_Opener: TypeAlias = Callable[[Sealed], Any]
_Builders: TypeAlias = Mapping[str, Callable[..., Any]]


@cache
def _plugins() -> dict[str, type[Any]]:
    """Return the classes that a saved state may name. Nothing else is ever imported for it."""
    modules = activations, callbacks, initializers, layers, losses, optimizers, schedules
    public = [getattr(module, name) for module in modules for name in module.__all__]
    own = [item for item in public if isinstance(item, type) and Plugin in item.__mro__]
    own.remove(activations.FunctionPair)  # these hold a user's functions
    own.remove(schedules.FunctionSchedule)
    return {item.__name__: item for item in own}


def _pack(value: Any, essential: bool) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return "objects", _pack(value.tolist(), essential)
        return np.asarray(value)
    if kind is list:
        return _pack_list(value, essential)
    if kind is tuple:
        return "tuple", _pack(list(value), essential)
    if kind is dict:
        return "dict", _pack(list(value), essential), _pack(list(value.values()), essential)
    if _RECORDS.get(kind.__name__) is kind:
        names = [f.name for f in dataclasses.fields(value) if f.metadata.get("saved", True)]
        fields = {name: _pack(getattr(value, name), essential) for name in names}
        return "record", kind.__name__, fields
    if _plugins().get(kind.__name__) is kind:
        settings = value.get_params(deep=False).items()
        return "plugin", kind.__name__, {name: _pack(item, essential) for name, item in settings}
    if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
        return "generator", _pack(value.bit_generator.state, essential)
    if kind is np.random.RandomState:
        return "random_state", _pack(value.get_state(), essential)
    if isinstance(value, PurePath):
        return "path", str(value)
    if isinstance(value, np.dtype) or value is np.float32 or value is np.float64:
        return np.dtype(value).name
    return value if kind is Sealed else Sealed(value, essential)


def _pack_list(items: list[Any], essential: bool) -> Any:
    kinds = set(map(type, items))
    if len(items) <= 8 or not kinds <= _PLAIN:
        return [_pack(item, essential) for item in items]
    if kinds == {float}:
        # A long history would outweigh a small net. Byte by byte, its numbers compress well.
        planes = np.array(items, "<f8").view(np.uint8).reshape(-1, 8).T
        return "floats", zlib.compress(planes.tobytes())
    # joblib and skops walk a list in Python, which takes long for a million levels.
    return "json", json.dumps(items, ensure_ascii=False, separators=(",", ":"))


def _without_buffers(value: Any) -> Any:
    """Keep pickle's protocol 5 from storing arrays as buffers, which NumPy 1 cannot read back.

    It does so for no subclass of ndarray, and memmap is the one that joblib still maps.
    """
    match value:
        case np.ndarray():
            return value.view(np.memmap)
        case list() | tuple():
            return type(value)(map(_without_buffers, value))
        case dict():
            return {key: _without_buffers(item) for key, item in value.items()}
    return value


def _unpack(value: Any, opener: _Opener, builders: _Builders) -> Any:
    if type(value) in _PLAIN:
        return value

    def inner(part: Any) -> Any:
        return _unpack(part, opener, builders)

    match value:
        case list():
            return [inner(item) for item in value]
        case Sealed():
            return opener(value)
        case np.ndarray():
            return np.asarray(value)  # a plain view, where joblib has mapped the file
        case ("floats", compressed):
            planes = np.frombuffer(zlib.decompress(compressed), np.uint8).reshape(8, -1)
            return planes.T.ravel().view("<f8").tolist()
        case ("json", text):
            return json.loads(text)
        case ("objects", packed):
            items = inner(packed)
            return np.fromiter(items, object, len(items))
        case ("tuple", items):
            return tuple(inner(items))
        case ("dict", keys, items):
            return dict(zip(inner(keys), inner(items), strict=True))
        case ("record" | "plugin" as tag, name, fields):
            build = (builders if tag == "record" else _plugins())[name]
            return build(**{key: inner(item) for key, item in fields.items()})
        case ("generator", state):
            generator = np.random.Generator(np.random.PCG64(0))
            generator.bit_generator.state = inner(state)
            return generator
        case ("random_state", state):
            random_state = np.random.RandomState(0)
            random_state.set_state(inner(state))
            return random_state
        case ("path", text):
            return Path(text)
    return value


def _open_if_possible(sealed: Sealed) -> Any:
    """What fails to load stays sealed, and says why when a fit needs it."""
    try:
        return sealed.open()
    except ValueError:
        return sealed


class Saved:
    """Gives an estimator the saved format. ``_model`` is what prediction needs."""

    def _attributes_to_save(self) -> dict[str, Any]:
        return dict(vars(self))

    def __getstate__(self) -> dict[str, Any]:
        attributes, requests = {}, {}
        for name, value in self._attributes_to_save().items():
            if isinstance(value, MetadataRequest):
                routing = get_routing_for_object(self)  # with what is requested automatically
                asked = {method: getattr(routing, method).requests for method in _ROUTED_METHODS}
                requests = {method: dict(wanted) for method, wanted in asked.items() if wanted}
            else:
                attributes[name] = _pack(value, essential=name == "_model")
        return {"format": FORMAT, "attributes": attributes, "requests": requests}

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced = super().__reduce_ex__(protocol)
        return _without_buffers(reduced) if int(protocol) >= 5 else reduced

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(
                f"This model was saved in format {state['format']} by a newer skshallow; this "
                f"one reads up to format {FORMAT}. Upgrade skshallow."
            )
        # Registry entries are opened on first use, since most are never used.
        openers: dict[str, _Opener] = {"_model": Sealed.open, "_carried": lambda sealed: sealed}
        builders = _RECORDS if state["format"] == FORMAT else _RECORDS | _FORMAT_1
        if state["format"] < FORMAT:  # a parameter that is newer than the file takes its default
            parameters = inspect.signature(type(self).__init__).parameters.values()
            vars(self).update({p.name: p.default for p in parameters if p.default is not p.empty})
        for name, value in state["attributes"].items():
            vars(self)[name] = _unpack(value, openers.get(name, _open_if_possible), builders)
        for method, wanted in state["requests"].items():
            with config_context(enable_metadata_routing=True):
                getattr(self, f"set_{method}_request")(**wanted)
