"""Names for plugins: one registry class, and look-ups on behalf of an estimator."""

import copy
import difflib
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from .._code import opened

T = TypeVar("T")

#: Every registry, by kind. Each plugin module adds its own.
REGISTRIES: dict[str, "Registry[Any]"] = {}


class Registry(Generic[T]):
    """The names of one kind of plugin.

    A name is built in, registered with `register`, or offered by an installed package
    through the entry point group ``skshallow.<kind>s``. They are tried in that order.
    """

    def __init__(
        self,
        kind: str,
        base: type[Any],
        built_in: Mapping[str, T],
        *,
        group: str | None = None,
        check: Callable[[T], None] | None = None,
    ) -> None:
        self.kind = kind
        self._base = base
        self.built_in = built_in
        self._group = f"skshallow.{group or kind + 's'}"
        self._check = check
        self.custom: dict[str, T] = {}
        REGISTRIES[kind] = self

    def register(self, name: str, plugin: T | type[T]) -> None:
        """Give a name to a plugin object, or to a class with its default settings.

        A second call with the same name replaces the first. Built-in names are refused.
        """
        if not isinstance(name, str) or not name:
            raise TypeError(f"The name of the {self.kind} must be a string; got {name!r}.")
        if name in self.built_in:
            raise ValueError(f"{name!r} is a built-in {self.kind}; choose another name.")
        self.custom[name] = self._admit(plugin)

    def names(self) -> list[str]:
        """Return every known name, sorted."""
        return sorted({*self.built_in, *self.custom, *self._installed})

    def get(self, plugin: str | T) -> T:
        """Return the plugin of this name as a new object, or the given object itself."""
        if not isinstance(plugin, str):
            return self._of_this_kind(plugin)
        if plugin in self.built_in:
            return copy.copy(self.built_in[plugin])
        if plugin in self.custom:
            return copy.copy(self.custom[plugin])
        if plugin in self._installed:
            return self._admit(self._installed[plugin].load())
        near = difflib.get_close_matches(plugin.lower(), self.names())
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise ValueError(
            f"Unknown {self.kind} {plugin!r}.{hint} Known names: {', '.join(self.names())}."
        )

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=self._group)}

    def _of_this_kind(self, plugin: T) -> T:
        if not isinstance(plugin, self._base):
            raise TypeError(
                f"The {self.kind} must be a name or an instance of {self._base.__name__}; "
                f"got {plugin!r}."
            )
        return plugin

    def _admit(self, plugin: Any) -> T:
        admitted = self._of_this_kind(plugin() if isinstance(plugin, type) else copy.copy(plugin))
        if self._check is not None:
            self._check(admitted)
        return admitted


def registered() -> dict[str, Any]:
    """Return this process's custom entries, keyed ``"kind:name"``, for an estimator to carry."""
    return {
        f"{kind}:{name}": plugin
        for kind, registry in REGISTRIES.items()
        for name, plugin in registry.custom.items()
    }


class Resolver:
    """Looks names up in the live registries, then in the entries that an estimator carried here."""

    def __init__(self, carried: Mapping[str, Any]) -> None:
        self._entries = {**carried, **registered()}
        #: The custom entries that were asked for: all that a fitted model must keep.
        self.used: dict[str, Any] = {}

    def __call__(self, kind: str, plugin: Any) -> Any:
        key = f"{kind}:{plugin}" if isinstance(plugin, str) else None
        if key in self._entries:
            self.used[key] = opened(self._entries[key])
            return copy.copy(self.used[key])
        return REGISTRIES[kind].get(opened(plugin))
