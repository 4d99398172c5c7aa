"""The fills that set an option, and what several security rules' fills share."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.taint.domain.arguments import meets
from liftls.analyses.taint.domain.values import literal
from liftls.data.changes import Need, Replace
from liftls.data.hole import Fill
from liftls.db.queries import Database, Firewall
from liftls.models.schema import Misuse, Repair, Setting
from liftls.semantic.calls import targets
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, imported_names, keys
from liftls.syntax import nodes


def spelled(ctx: FunctionContext, module: str, name: str) -> tuple[str, tuple[Need, ...]] | None:
    """How this code can name a library's function, and what it must import. None if every way is taken."""
    if ctx.means(name, f"{module}.{name}") and ctx.is_taken(name):
        return name, (Need(module, name),)
    root = module.partition(".")[0]
    if not ctx.is_taken(root) or ctx.means(root, root):
        return f"{module}.{name}", (Need(module),)
    return None if ctx.is_taken(name) else (name, (Need(module, name),))


def source_of(ctx: FunctionContext, node: nodes.Node) -> str:
    return ctx.scope.source[node.start : node.end]


def file_has(ctx: FunctionContext, *texts: str) -> bool:
    """Whether any of some texts stands in the file's source."""
    return _file_has(ctx.db, (ctx.key.path, texts))


@Firewall
def _file_has(db: Database, wanted: tuple[str, tuple[str, ...]]) -> bool:
    path, texts = wanted
    return any(text in definition(db, key).scope.source for key in keys(db, path) for text in texts)


def imported_packages(ctx: FunctionContext) -> set[str]:
    return {name.partition(".")[0] for name in imported_names(ctx.db, ctx.key.path)}


def without_argument(call: nodes.Call, arg: nodes.Arg) -> Replace:
    index = call.args.index(arg)
    if index:
        return Replace(call.args[index - 1].end, arg.end, "")
    return Replace(arg.start, call.args[1].start if call.args[1:] else call.end - 1, "")


def by_model(
    ctx: FunctionContext, node: nodes.Node, value: nodes.Expr | None, model: Misuse | Setting
) -> Iterator[Fill]:
    if isinstance(model, Setting):
        yield from _setting(ctx, node, value, model)
    elif (
        isinstance(node, nodes.Call)
        and model.when
        and model.repair
        and _is_of_library(ctx, node, model.repair)
    ):
        yield from _option(ctx, node, model, model.repair)


def _fill(title: str, shown: str, changes: list[Replace], repair: Repair) -> Fill:
    return Fill(f"{title} `{shown}`", shown, tuple(changes), 0.85, repair.caveat, raises=repair.raises)


def _setting(
    ctx: FunctionContext, node: nodes.Node, value: nodes.Expr | None, model: Setting
) -> Iterator[Fill]:
    targets = node.targets if isinstance(node, nodes.Assign) else ()
    is_variable = any(isinstance(target, nodes.Name) for target in targets)
    repair = (model.variable_repair if is_variable else None) or model.repair
    # With several targets, the others would change too.
    if repair and repair.value and value and len(targets) <= 1:
        shown = ctx.text(node).removesuffix(ctx.text(value)) + repair.value
        yield _fill("Set", shown, [Replace(value.start, value.end, repair.value)], repair)


def _libraries(ctx: FunctionContext, call: nodes.Call) -> set[str]:
    """The package that a call goes to, or if that is not known, those that the file imports."""
    target = ctx.resolve_wide(call.func)
    if target and target.path is None and not target.name.startswith("builtins."):
        return {target.name.partition(".")[0]}
    return imported_packages(ctx)


def _is_of_library(ctx: FunctionContext, call: nodes.Call, repair: Repair) -> bool:
    """A method that only shares its name with the library's may lack the option, or mean something else."""
    if repair.modules:
        return not _libraries(ctx, call).isdisjoint(repair.modules)
    return not targets.methods_named(ctx, call)


def _option(ctx: FunctionContext, call: nodes.Call, model: Misuse, repair: Repair) -> Iterator[Fill]:
    option = model.when[0]
    if not option.keyword:
        return
    given = [arg for arg in call.args if arg.keyword in option.keyword]
    by_position = sum(not arg.keyword for arg in call.args)
    if not given:
        if any(arg.star for arg in call.args):
            return
        libraries = _libraries(ctx, call)
        known = {at for name, at in repair.positions if name in libraries}
        positions = known or {at for _, at in repair.positions}
        if any(at < by_position for at in positions):
            if len(positions) > 1:
                return
            given = [call.args[min(positions)]]
    # A variable may be set elsewhere, and overwriting it here would cut that off.
    constants = [(arg, arg.value.value) for arg in given if isinstance(arg.value, nodes.Constant)]
    if len(constants) < len(given):
        return
    unsafe = [arg for arg, constant in constants if meets(literal(constant), option.is_)]
    keywords = [arg.keyword or option.keyword[0] for arg in unsafe] or option.keyword[:1]
    shown = ", ".join(f"{keyword}={repair.value}" for keyword in keywords)
    if repair.value is None:
        if len(unsafe) == 1:
            yield _fill("Remove", ctx.text(unsafe[0]), [without_argument(call, unsafe[0])], repair)
    elif unsafe:
        changes = [Replace(arg.value.start, arg.value.end, repair.value) for arg in unsafe]
        yield _fill("Set", shown, changes, repair)
    elif not given and call.args and not isinstance(call.args[-1].value, nodes.Comprehension):
        end = call.args[-1].end
        yield _fill("Set", shown, [Replace(end, end, f", {shown}")], repair)
