"""Nested parameters, and the base class of every plugin."""

import copy
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from .registry import Resolver

#: It stands for a different object in each layer.
_NO_OBJECT = "initializer", "auto"


class Nested(BaseEstimator):  # type: ignore[misc]
    """Takes ``a__b`` parameters through lists (``layers__0__units``) and through names."""

    #: The parameters that take a name, each with the kind of plugin that it names.
    named: ClassVar[Mapping[str, str]] = {}
    _param_names: ClassVar[list[str]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with ``deep``, those of the plugins among them too."""
        cls = type(self)
        if "_param_names" not in vars(cls):  # reading the signature is most of what a clone costs
            cls._param_names = list(super().get_params(deep=False))
        own = {name: getattr(self, name) for name in cls._param_names}
        if not deep:
            return own
        params: dict[str, Any] = super().get_params(deep)
        for name, value in own.items():
            for index, item in enumerate(value if isinstance(value, list | tuple) else ()):
                if isinstance(item, BaseEstimator):
                    params[f"{name}__{index}"] = item
                    for key, setting in item.get_params().items():
                        params[f"{name}__{index}__{key}"] = setting
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested setting replaces the plugin with a changed copy."""
        self._assign(params, self._resolver())
        return self

    def _resolver(self) -> Resolver:
        return Resolver({})

    def _assign(self, params: Mapping[str, Any], resolve: Resolver) -> None:
        own = self.get_params(deep=False)
        changed = _changed(own, params, type(self).__name__, self.named, resolve)
        for name, value in changed.items():
            setattr(self, name, value)


def _changed(
    own: Mapping[str, Any],
    params: Mapping[str, Any],
    owner: str,
    named: Mapping[str, str],
    resolve: Resolver,
) -> dict[str, Any]:
    """Return the new value of each entry of ``own`` that ``params`` touches."""
    changed: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, value in params.items():
        name, _, rest = path.partition("__")
        if name not in own:
            raise ValueError(f"Invalid parameter {name!r} for {owner}. Valid: {', '.join(own)}.")
        if rest:
            nested[name][rest] = value
        else:
            changed[name] = value
    for name, settings in nested.items():
        target = changed.get(name, own[name])
        if name in named and isinstance(target, str) and (named[name], target) != _NO_OBJECT:
            target = resolve(named[name], target)
        if isinstance(target, list | tuple):
            items = {str(index): item for index, item in enumerate(target)}
            items |= _changed(items, settings, name, {}, resolve)
            changed[name] = type(target)(items.values())
        elif isinstance(target, Nested):
            changed[name] = copy.copy(target)
            changed[name]._assign(settings, resolve)
        elif isinstance(target, BaseEstimator):
            changed[name] = copy.copy(target).set_params(**settings)
        else:
            raise ValueError(f"Cannot set {', '.join(settings)} on {name}, which is {target!r}.")
    return changed


class Plugin(Nested):
    """The base of layers, activations, initializers, losses, optimizers, schedules and callbacks.

    A plugin holds settings only. As in any scikit-learn estimator, its constructor stores each
    argument under the same name, which a dataclass does for you.
    """

    def validate(self) -> None:
        """Raise ValueError for a bad setting. Called before training starts."""

    def resolved(self, resolve: Resolver) -> Self:
        """Return a validated copy in which every name has become an object."""
        result = copy.copy(self)
        for name, kind in self.named.items():
            if (value := getattr(self, name)) is not None:
                setattr(result, name, resolve(kind, value).resolved(resolve))
        result.validate()
        return result
