"""The fills that set an option, and what several security rules' fills share."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis import targets
from liftls.analysis.inputs import definition, keys
from liftls.analysis.roles import imports
from liftls.analysis.taint.arguments import meets
from liftls.analysis.taint.values import literal
from liftls.analysis.view import View
from liftls.memo import Barrier, Database
from liftls.model import code
from liftls.model.changes import Need, Replace
from liftls.model.hole import Fill
from liftls.model.security import Misuse, Repair, Setting


def spelled(view: View, module: str, name: str) -> tuple[str, tuple[Need, ...]] | None:
    """How this code can name a library's function, and what it must import. None if every way is taken."""
    if view.means(name, f"{module}.{name}") and view.is_taken(name):
        return name, (Need(module, name),)
    root = module.partition(".")[0]
    if not view.is_taken(root) or view.means(root, root):
        return f"{module}.{name}", (Need(module),)
    return None if view.is_taken(name) else (name, (Need(module, name),))


def source_of(view: View, node: code.Node) -> str:
    return view.scope.source[node.start : node.end]


def file_has(view: View, *texts: str) -> bool:
    """Whether any of some texts stands in the file's source."""
    return _file_has(view.db, (view.key.path, texts))


@Barrier
def _file_has(db: Database, wanted: tuple[str, tuple[str, ...]]) -> bool:
    path, texts = wanted
    return any(text in definition(db, key).scope.source for key in keys(db, path) for text in texts)


def imported_packages(view: View) -> set[str]:
    return {name.partition(".")[0] for name in imports(view.db, view.key.path)}


def without_argument(call: code.Call, arg: code.Arg) -> Replace:
    index = call.args.index(arg)
    if index:
        return Replace(call.args[index - 1].end, arg.end, "")
    return Replace(arg.start, call.args[1].start if call.args[1:] else call.end - 1, "")


def by_model(view: View, node: code.Node, value: code.Expr | None, model: Misuse | Setting) -> Iterator[Fill]:
    if isinstance(model, Setting):
        yield from _setting(view, node, value, model)
    elif (
        isinstance(node, code.Call)
        and model.when
        and model.repair
        and _is_of_library(view, node, model.repair)
    ):
        yield from _option(view, node, model, model.repair)


def _fill(title: str, shown: str, changes: list[Replace], repair: Repair) -> Fill:
    return Fill(f"{title} `{shown}`", shown, tuple(changes), 0.85, repair.caveat, raises=repair.raises)


def _setting(view: View, node: code.Node, value: code.Expr | None, model: Setting) -> Iterator[Fill]:
    targets = node.targets if isinstance(node, code.Assign) else ()
    is_variable = any(isinstance(target, code.Name) for target in targets)
    repair = (model.variable_repair if is_variable else None) or model.repair
    # With several targets, the others would change too.
    if repair and repair.value and value and len(targets) <= 1:
        shown = view.text(node).removesuffix(view.text(value)) + repair.value
        yield _fill("Set", shown, [Replace(value.start, value.end, repair.value)], repair)


def _libraries(view: View, call: code.Call) -> set[str]:
    """The package that a call goes to, or if that is not known, those that the file imports."""
    target = view.resolve_wide(call.func)
    if target and target.path is None and not target.name.startswith("builtins."):
        return {target.name.partition(".")[0]}
    return imported_packages(view)


def _is_of_library(view: View, call: code.Call, repair: Repair) -> bool:
    """A method that only shares its name with the library's may lack the option, or mean something else."""
    if repair.modules:
        return not _libraries(view, call).isdisjoint(repair.modules)
    return not targets.methods_named(view, call)


def _option(view: View, call: code.Call, model: Misuse, repair: Repair) -> Iterator[Fill]:
    option = model.when[0]
    if not option.keyword:
        return
    given = [arg for arg in call.args if arg.keyword in option.keyword]
    by_position = sum(not arg.keyword for arg in call.args)
    if not given:
        if any(arg.star for arg in call.args):
            return
        libraries = _libraries(view, call)
        known = {at for name, at in repair.positions if name in libraries}
        positions = known or {at for _, at in repair.positions}
        if any(at < by_position for at in positions):
            if len(positions) > 1:
                return
            given = [call.args[min(positions)]]
    # A variable may be set elsewhere, and overwriting it here would cut that off.
    constants = [(arg, arg.value.value) for arg in given if isinstance(arg.value, code.Const)]
    if len(constants) < len(given):
        return
    unsafe = [arg for arg, constant in constants if meets(literal(constant), option.is_)]
    keywords = [arg.keyword or option.keyword[0] for arg in unsafe] or option.keyword[:1]
    shown = ", ".join(f"{keyword}={repair.value}" for keyword in keywords)
    if repair.value is None:
        if len(unsafe) == 1:
            yield _fill("Remove", view.text(unsafe[0]), [without_argument(call, unsafe[0])], repair)
    elif unsafe:
        changes = [Replace(arg.value.start, arg.value.end, repair.value) for arg in unsafe]
        yield _fill("Set", shown, changes, repair)
    elif not given and call.args and not isinstance(call.args[-1].value, code.Comprehension):
        end = call.args[-1].end
        yield _fill("Set", shown, [Replace(end, end, f", {shown}")], repair)
