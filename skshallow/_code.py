"""Users' own objects inside a saved estimator.

Plain pickle cannot store a lambda, or a class from a script, and one object that fails to load
takes the whole model with it. So each is sealed on its own, and opened on its own.
"""

import copy
import pickle
import sys
from typing import Any

import cloudpickle

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_REMEDY = "Define it in an importable module, not in a script or notebook, and save it again."


def _holds_code(payload: bytes) -> bool:
    # cloudpickle names itself in a pickle only to rebuild something that it stored by value.
    return b"cloudpickle" in payload


def _label_of(value: Any) -> str:
    return str(
        getattr(value, "label", None) or getattr(value, "__qualname__", type(value).__qualname__)
    )


class Sealed:
    """A user's object in a saved state: live, pickled, or lost because it cannot be pickled.

    Only `_from_pickle` sets a payload. skops never calls it, so it never runs unaudited code.
    """

    def __init__(self, value: Any, essential: bool = False, label: str | None = None) -> None:
        self._value = value
        self._essential = essential
        self._label = label or _label_of(value)
        self._payload: bytes | None = None
        self._python = _PYTHON

    def __repr__(self) -> str:
        return f"<not loaded: {self._label}>"

    def open(self) -> Any:
        """Return the object, or say why it cannot be had."""
        if self._value is not None:
            return self._value
        if self._payload is None:
            raise ValueError(
                f"{self._label} could not be saved with this estimator. Set it again to use it."
            )
        if self._python != _PYTHON and _holds_code(self._payload):
            raise ValueError(
                f"{self._label} was stored as code by Python {self._python}, and this is Python "
                f"{_PYTHON}. {_REMEDY}"
            )
        try:
            self._value = pickle.loads(self._payload)
        except Exception as error:
            raise ValueError(f"{self._label} could not be loaded: {error}") from error
        return self._value

    def _pickled(self) -> bytes | None:
        if self._payload is not None or self._value is None:
            return self._payload
        try:
            return bytes(cloudpickle.dumps(self._value, protocol=4))
        except Exception:
            if self._essential:
                raise
            return None

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _from_pickle, (self._pickled(), self._python, self._label)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Sealed":
        if self._value is None:
            return self
        return Sealed(copy.deepcopy(self._value, memo), self._essential, self._label)

    # skops takes this route. It gets the bare object, to audit, or nothing.
    def __getstate__(self) -> dict[str, Any]:
        payload = self._pickled()
        importable = payload is not None and not _holds_code(payload)
        if self._essential and not importable:
            raise ValueError(f"{self._label} is stored as code, which skops refuses. {_REMEDY}")
        return {"value": self._value if importable else None, "label": self._label}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Sealed.__init__(self, state["value"], label=state["label"])


# Saved models refer to this function and to Sealed by name: neither may move.
def _from_pickle(payload: bytes | None, python: str, label: str) -> Sealed:
    sealed = Sealed(None, label=label)
    sealed._payload, sealed._python = payload, python
    return sealed


def opened(value: Any) -> Any:
    """Return the value itself, or what it seals."""
    return value.open() if isinstance(value, Sealed) else value
