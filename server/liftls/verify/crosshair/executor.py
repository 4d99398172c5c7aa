"""Look for a counterexample to one clause with CrossHair, which runs the user's code.

This is a script for the user's interpreter, so it imports nothing of liftls. It reads its orders
from the JSON file that it is given, and writes its answer beside that.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import math
import sys
import typing
from typing import Any


def spelled(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return f"[{', '.join(map(spelled, value))}]" if type(value) is list else repr(value)


class CrossHairClaim:
    def __init__(self, orders: dict[str, Any]) -> None:
        sys.path[:0] = orders["folders"]
        self.module = importlib.import_module(orders["module"])
        self.function: Any = self.module
        owner = None
        for name in orders["function"].split("."):
            owner, self.function = self.function, getattr(self.function, name)
        self.function = getattr(self.function, "fget", self.function)
        signature, types = inspect.signature(self.function), typing.get_type_hints(self.function)
        if inspect.isclass(owner):
            types.setdefault("self", owner)
        parameters = [
            param.replace(annotation=types.get(param.name, object)) for param in signature.parameters.values()
        ]
        self.signature = signature.replace(parameters=parameters)
        self.declared = set(orders["declared"])
        self.preconditions = [compile(text, "precondition", "eval") for text in orders["preconditions"]]
        self.clause = compile(orders["clause"], "postcondition", "eval")

    def fault(self, call: inspect.BoundArguments) -> str:
        """What is wrong with a call, if anything."""
        names = {**vars(self.module), **call.arguments}
        try:
            if not all(eval(test, names) for test in self.preconditions):
                return ""
        except Exception:
            return ""
        try:
            names["__return__"] = self.function(*call.args, **call.kwargs)
        except Exception as error:
            is_declared = self.declared.intersection(cls.__name__ for cls in type(error).__mro__)
            return "" if is_declared else f"raises `{type(error).__name__}`"
        return "" if eval(self.clause, names) else "returns a value that breaks it"

    def replayed(self, texts: dict[str, str]) -> str:
        """Check a counterexample on real values, since CrossHair's proxies can behave differently."""
        try:
            call = self.signature.bind_partial()
            call.arguments.update({name: eval(text, dict(vars(self.module))) for name, text in texts.items()})
            return self.fault(call)
        except Exception:
            return ""


def search(claim: CrossHairClaim, seconds: float) -> dict[str, Any]:
    from crosshair.core import deep_realize, explore_paths
    from crosshair.options import DEFAULT_OPTIONS
    from crosshair.statespace import RootNode

    def on_path(space: Any, before: Any, after: Any, fault: Any, error: Any, stack: Any) -> Any:
        if error or not fault:
            return None
        space.detach_path()
        return deep_realize(dict(before.arguments))

    options = DEFAULT_OPTIONS.overlay(per_condition_timeout=seconds, max_uninteresting_iterations=200)
    for arguments in explore_paths(claim.fault, claim.signature, options, RootNode(), on_path, lambda: None):
        texts = {name: spelled(value) for name, value in arguments.items()}
        if fault := claim.replayed(texts):
            return {"arguments": texts, "fault": fault}
    return {}


def answer(orders: dict[str, Any]) -> dict[str, Any]:
    # A build of CrossHair fits only the version of Python that it was made for.
    if importlib.util.find_spec("crosshair") is None and orders["tag"] == sys.implementation.cache_tag:
        sys.path += orders["spare"]
    try:
        importlib.import_module("crosshair.core_and_libs")
    except ImportError:
        return {"missing": True}
    try:
        claim = CrossHairClaim(orders)
    except BaseException as error:
        return {"failure": f"loading the function raised {type(error).__name__}"}
    try:
        return search(claim, orders["seconds"])
    except BaseException as error:
        return {"failure": f"CrossHair stopped with {type(error).__name__}"}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as given:
        found = answer(json.load(given))
    with open(sys.argv[1] + ".answer", "w", encoding="utf-8") as out:
        json.dump(found, out)
