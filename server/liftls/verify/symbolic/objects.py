"""Python's operators on symbolic objects, and on values of which nothing is known.

An operator on an unknown value gives another, and is taken to be pure and not to raise. A call of
unknown code may change all that it can reach. Within a `try`, either may raise any exception.
"""

from __future__ import annotations

from collections.abc import Sequence

from liftls.data.jobs import OPAQUE, Class, Shape
from liftls.verify.interpreter.concrete import COMPARISONS, OPERATORS
from liftls.verify.interpreter.machine import (
    ABSENT,
    ANY_ERROR,
    CallArguments,
    Raised,
    Routine,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import Unread, look_up
from liftls.verify.linking.changes import MUTATING_METHODS
from liftls.verify.smt.terms import FALSE, TRUE, Sort, Term, term
from liftls.verify.symbolic import sequences, unknowns
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.sharing import EVERY_FIELD, PAYLOAD, reachable
from liftls.verify.symbolic.values import (
    NONE_ADDRESS,
    Box,
    Int,
    Number,
    Opaque,
    Ref,
    Seq,
    boolean,
    is_plain,
    lifted,
    sample,
    signature,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_READING_METHODS = {
    name for kind in (str, dict, list, set) for name in dir(kind) if name[0] != "_"
} - MUTATING_METHODS
# What these give, whatever they are given.
_RESULTS = {"int": "int", "ord": "int", "hash": "int", "len": "int", "float": "float", "bytes": "bytes"}
_RESULTS |= dict.fromkeys(("str", "repr", "chr", "format", "ascii", "hex", "bin", "oct"), "str")


class Objects:
    def __init__(self, path: Path) -> None:
        self._path, self._heap = path, path.heap
        # Whether a library has been given something that it may hand back or change later.
        self.has_lent = False
        self.era = 0

    def may_raise(self) -> None:
        if self._heap.machine.catching and self._path.branch(self._path.fresh("Bool")):
            raise Raised(ANY_ERROR)

    def move_on(self) -> None:
        """Note that something may have changed, so that an operation need not give what it gave before."""
        self.era += 1

    def operation(self, *operands: Value, name: str = "") -> Opaque:
        """The result of an operator or a built-in function, one of whose operands is not known.

        One with a `name` gives the same again for the same operands, until something changes.
        """
        first = next((operand for operand in operands if isinstance(operand, Opaque)), None)
        assert first
        self._path.grant("operations", first.why)
        self.may_raise()
        is_library = all(getattr(operand, "is_library", is_plain(operand)) for operand in operands)
        return Opaque(self._result("Int", name, operands), first.why, is_library)

    def _result(self, sort: Sort, name: str, operands: Sequence[Value]) -> Term:
        is_flat = all(
            is_plain(v) or isinstance(v, Opaque | Ref | Int) or getattr(v, "identity", None) is not None
            for v in operands
        )
        if not (name and is_flat) or any(getattr(v, "why", "").startswith("the old") for v in operands):
            return self._path.fresh(sort)
        with self._path.determined_by(name, str(self.era), *map(signature, operands)):
            return self._path.fresh(sort)

    def _test(self, name: str, *operands: Value) -> Term:
        self.operation(*operands)
        return self._result("Bool", name, operands)

    def unknown_call(self, what: str, values: Sequence[Value], result: Shape, is_library: bool) -> Value:
        path, heap = self._path, self._heap
        path.grant("returns", what)
        self.move_on()
        self.has_lent |= not all(map(_is_inert, values))
        is_harmless = is_library and not self.has_lent
        if not is_harmless and path.is_unchanging:
            path.grant("other", f"{what.partition(', with')[0]} changes nothing")
        elif not is_harmless:
            heap.expose(values)
            self.forget_all(what)
        self.may_raise()
        if result == OPAQUE:
            return Opaque(path.fresh("Int"), f"the result of {what.partition(', with')[0]}", is_harmless)
        path.grant("declared", what.partition(", with")[0])
        return heap.from_outside(result, f"the result of {what}", False, keeps_invariants=False)

    def container_change(self, what: str, values: Sequence[Value]) -> Opaque:
        """A method such as `append` on an unknown value, which is taken to be a built-in container."""
        self._path.grant("returns", what)
        self._path.grant("other", f"{what} changes only a container")
        self.move_on()
        self._heap.expose(values)
        self._heap.forget_containers(what)
        self.may_raise()
        return Opaque(self._path.fresh("Int"), f"the result of {what}")

    def forget_all(self, why: str) -> None:
        self._heap.forget_field(EVERY_FIELD)
        self._heap.forget_containers(why)

    def opaque_method(self, holder: Opaque, name: str, values: Sequence[Value]) -> Value:
        if name == "__enter__":
            self._path.grant("other", f"{holder.why} swallows no exception")
        if name in _READING_METHODS and not any(isinstance(value, Routine) for value in values):
            return self.operation(holder, *values, name=f"{name}()")
        what = holder.why if name == "__call__" else f"`{name}` on {holder.why}"
        if name in MUTATING_METHODS and not (
            holder.is_library or any(isinstance(v, Routine) for v in values)
        ):
            return self.container_change(what, values)
        return self.unknown_call(what, [holder, *values], OPAQUE, holder.is_library)

    def built_in(self, name: str, arguments: CallArguments) -> Value:
        """A built-in function of an object or an unknown value. `ABSENT` if it iterates over it."""
        path, (first, *rest) = self._path, arguments.values
        if isinstance(first, Ref):
            if name in ("str", "repr") and not rest:
                return self.printed(first, name[0], "")
            if name not in ("len", "abs", "int", "float", "next", "reversed", "round", "hash"):
                return ABSENT
            if (found := self._heap.machine.special(first, f"__{name}__", *rest)) is ABSENT:
                return self._heap.domain.call(name, arguments._replace(values=[self.payload(first), *rest]))
            if name in ("len", "int") and not isinstance(found, Opaque):
                if name == "len" and not path.branch(sequences.whole(found).within(0, 2**63 - 1)):
                    raise Raised(ValueError)
                return Int(sequences.whole(found))
            if name not in _RESULTS:
                return found
            first = found if isinstance(found, Opaque) else Opaque(term(0), f"`__{name}__`")
        if name not in _RESULTS:
            return ABSENT
        result = self.operation(first, name=name if not rest else "")
        with path.depending_on([result.address], name):
            found = unknowns.unknown(path, Shape(_RESULTS[name]))
        if name in ("len", "ord"):
            path.assume(found.value >= 0)
        return found

    def payload(self, ref: Value) -> Value:
        """The built-in value that an object is. An operator fails on one that is none."""
        if not isinstance(ref, Ref):
            return ref
        cls = self._heap.domain.class_of(ref, lambda cls: (cls.payload, cls.kind == "enum" and cls))
        assert cls
        if not cls.base:
            raise Unsupported(f"this operation on a `{cls.name}`")
        return self._heap.read(ref, cls, PAYLOAD)

    def _has_payload(self, value: Value) -> bool:
        cls = self._heap.domain.class_of(value, lambda cls: bool(cls.base))
        return cls is not None and bool(cls.base)

    def truth(self, value: Value) -> Term:
        if isinstance(value, Opaque):
            return self._test("bool", value) & ~value.address.eq(NONE_ADDRESS)
        if not isinstance(value, Ref):
            return sequences.truth_of(value)
        machine = self._heap.machine
        if (found := machine.special(value, "__bool__")) is not ABSENT:
            if not (isinstance(found, Opaque) or getattr(lifted(found), "is_bool", FALSE) is TRUE):
                raise Unsupported("a `__bool__` that may not give a `bool`")
            return self.truth(found)
        if self._defines(value, "__len__") or self._has_payload(value):
            is_sized = self._defines(value, "__len__")
            return self.truth(
                self.built_in("len", CallArguments([value])) if is_sized else self.payload(value)
            )
        return TRUE

    def _defines(self, ref: Ref, name: str) -> bool:
        job = self._heap.machine.job
        cls = self._heap.domain.class_of(ref, lambda cls: look_up(job, cls, name) is None)
        return cls is not None and look_up(job, cls, name) is not None

    def _either_way(self, name: str, mirrored: str, left: Value, right: Value) -> Value:
        """Try a special method and then the reflected one. `ABSENT` if neither gives a result."""
        special = self._heap.machine.special
        if isinstance(left, Ref) and isinstance(right, Ref):
            job = self._heap.machine.job
            # Python asks the right operand first if it is of a subclass.
            if any(
                a is not b and a.key in b.ancestors and look_up(job, b, mirrored) is not None
                for a in left.classes
                for b in right.classes
            ):
                own, other = (self._heap.domain.class_of(side, lambda cls: cls) for side in (left, right))
                assert own and other
                is_new = name[2:4] in COMPARISONS.values() or look_up(job, other, mirrored) != look_up(
                    job, own, mirrored
                )
                if own is not other and own.key in other.ancestors and is_new:
                    name, mirrored, left, right = mirrored, name, right, left
        for holder, method, operand in ((left, name, right), (right, mirrored, left)):
            found = special(holder, method, operand) if isinstance(holder, Ref) else ABSENT
            if found is not ABSENT and found is not NotImplemented:
                return found
            if (
                holder is left
                and self._has_payload(left)
                and found is ABSENT
                and self._defines_own(right, mirrored)
            ):
                raise Unsupported("an operator on a built-in value and an object")
        return ABSENT

    def _defines_own(self, value: Value, name: str) -> bool:
        job = self._heap.machine.job
        return isinstance(value, Ref) and any(
            hasattr(look_up(job, cls, name), "node") for cls in value.classes
        )

    def binary(self, op: str, left: Value, right: Value, in_place: bool) -> Value:
        name = OPERATORS[op]
        if isinstance(left, Opaque) or isinstance(right, Opaque):
            if in_place and isinstance(left, Box) and op == "+" and left.items.kind == "list":
                self._heap.domain.method(left, "extend", CallArguments([right]))
                return left
            if in_place and isinstance(left, Box | Ref | Opaque) and not isinstance(lifted(right), Number):
                return self.unknown_call(
                    f"`{op}=` on {getattr(left, 'why', 'an object')}", [left, right], OPAQUE, False
                )
            return self.operation(left, right, name=op)
        if in_place and isinstance(left, Ref):
            found = self._heap.machine.special(left, f"__i{name}__", right)
            if found is not ABSENT and found is not NotImplemented:
                return found
        if (found := self._either_way(f"__{name}__", f"__r{name}__", left, right)) is not ABSENT:
            return found
        if in_place and isinstance(left, Ref) and isinstance(self.payload(left), Box):
            self._heap.domain.binary(op, self.payload(left), self.payload(right), True)
            return left
        return self._heap.domain.binary(op, self.payload(left), self.payload(right), in_place)

    def ordered(self, op: str, left: Value, right: Value) -> Value:
        if isinstance(left, Opaque) or isinstance(right, Opaque):
            return boolean(self._test(op, left, right))
        found = self._either_way(f"__{COMPARISONS[op]}__", f"__{COMPARISONS[_MIRRORED[op]]}__", left, right)
        if found is ABSENT and not (isinstance(left, Ref) or isinstance(right, Ref)):
            raise Unsupported("the order of such values")
        return (
            self._heap.domain.compare(op, self.payload(left), self.payload(right))
            if found is ABSENT
            else found
        )

    def compared(self, op: str, left: Value, right: Value) -> Value:
        """`==` or `!=`."""
        if isinstance(left, Opaque) or isinstance(right, Opaque):
            is_equal = self._test("==", left, right)
            if constants := [side for side in (left, right) if type(side) in (str, int)]:
                # It equals at most one of them.
                numbers = self._heap.machine.job.memo.setdefault("compared", {})
                own = self._result(
                    "Int", "constant", [side for side in (left, right) if isinstance(side, Opaque)]
                )
                is_equal = own.eq(numbers.setdefault(constants[0], len(numbers)))
            if (
                isinstance(left, Opaque)
                and isinstance(right, Opaque)
                and (left.address.text, left.why) == (right.address.text, right.why)
            ):
                self._path.grant("other", f"{left.why} equals itself, as NaN does not")
                is_equal = TRUE
            return boolean(is_equal if op == "==" else ~is_equal)
        if op == "!=" and (found := self._either_way("__ne__", "__ne__", left, right)) is not ABSENT:
            return found
        if (found := self._either_way("__eq__", "__eq__", left, right)) is ABSENT:
            has_payload = [self._has_payload(side) for side in (left, right)]
            if not any(has_payload):
                found = boolean(self.identical(left, right))
            else:
                sides = [
                    self.payload(side) if has else side
                    for side, has in zip((left, right), has_payload, strict=True)
                ]
                found = self._heap.domain.compare("==", *sides)
        elif op == "!=" and any(self._has_payload(side) for side in (left, right)):
            raise Unsupported("`!=` on a built-in value that has its own `__eq__`")
        return found if op == "==" else boolean(~self.truth(found))

    def equal(self, left: Value, right: Value, are_items: bool) -> Term:
        """Within containers, an object equals itself whatever its `__eq__` says."""
        if isinstance(left, Opaque) and isinstance(right, Opaque) and are_items:
            self.operation(left, right)
            return left.address.eq(right.address) | self._path.fresh("Bool")
        if are_items and isinstance(left, Ref) and isinstance(right, Ref) and left.past is right.past:
            if self.is_compared_by_address(left) and self.is_compared_by_address(right):
                return self.identical(left, right)
            if self._path.branch(self.identical(left, right)):
                return TRUE
        return self.truth(self.compared("==", left, right))

    def is_compared_by_address(self, ref: Ref) -> bool:
        job = self._heap.machine.job
        return all(look_up(job, cls, name) is None for cls in ref.classes for name in ("__eq__", "__hash__"))

    def identical(self, left: Value, right: Value) -> Term:
        """`is`, where a side is an object, a function or not known."""
        path = self._path
        if isinstance(right, Opaque) and not isinstance(left, Opaque):
            left, right = right, left
        if isinstance(left, Opaque):
            if right is None:
                return left.address.eq(NONE_ADDRESS)
            is_copy = any(getattr(side, "why", "").startswith("the old") for side in (left, right))
            is_known = isinstance(right, Opaque | Ref) and not is_copy
            if not is_known:
                return path.fresh("Bool")
            # Equal numbers in a container share an address here, though they may be two objects.
            is_item = any("address_of" in side.address.text for side in (left, right))
            return left.address.eq(right.address) & (path.fresh("Bool") if is_item else TRUE)
        if isinstance(left, Ref) and isinstance(right, Ref):
            if (
                left.past is not right.past
                and left.classes[0].kind != "enum"
                and right.classes[0].kind != "enum"
            ):
                raise Unsupported("`is` with an object from `__old__`")
            return self._heap.is_same(left, right)
        if (
            isinstance(left, Routine)
            and isinstance(right, Routine)
            and not (left.is_class and right.is_class)
        ):
            raise Unsupported("a comparison of functions")
        return term(left is right or (isinstance(left, Routine) and left == right))

    def iterable(self, value: Ref | Opaque) -> Value:
        """What a loop over an object goes through."""
        if isinstance(value, Opaque):
            if value.item is None:
                self.operation(value)
            else:
                self._path.grant("finite", value.why)
            self.move_on()
            shape = Shape("tuple", (value.item or OPAQUE,))
            return self._heap.from_outside(shape, value.why, False)
        found = self._heap.machine.special(value, "__iter__")
        if isinstance(found, Ref) or not (
            found is ABSENT or isinstance(found, Opaque) or getattr(lifted(found), "kind", "") == "iterator"
        ):
            raise Unsupported("an iterator that is an object")
        return self.payload(value) if found is ABSENT else found

    def contains(self, holder: Ref | Opaque, item: Value) -> Term:
        if isinstance(holder, Opaque):
            return self._test("in", holder, item)
        if (found := self._heap.machine.special(holder, "__contains__", item)) is not ABSENT:
            return self.truth(found)
        if self._has_payload(holder):
            return self.truth(self._heap.domain.compare("in", item, self.payload(holder)))
        items = self._heap.domain.call("tuple", CallArguments([holder]))
        return sequences.contains(self._path, items, item)

    def printed(self, value: Value, conversion: str, spec: str) -> Value:
        """Some text for a value, once the methods that print it have run."""
        path, value = self._path, lifted(value)
        if isinstance(value, Ref):
            names = {"": ("__format__", "__str__", "__repr__"), "s": ("__str__", "__repr__")}.get(
                conversion, ("__repr__",)
            )
            for name in names:
                found = self._heap.machine.special(value, name, *([spec] if name == "__format__" else []))
                if getattr(lifted(found), "kind", "") == "str" and (name == "__format__" or not spec):
                    return found if conversion != "a" else unknowns.text(path)
                if found is not ABSENT:
                    return (
                        self.printed(self.operation(found), "", "")
                        if isinstance(found, Opaque)
                        else _refuse()
                    )
            if self._has_payload(value):
                return self._heap.domain.formatted(self.payload(value), conversion, spec)
        if isinstance(value, Opaque):
            self.operation(value)
        elif spec and not (isinstance(value, Seq) and value.kind == "str" and spec.lstrip("<>^").isdigit()):
            raise Unsupported(f"the format `{spec}`")
        elif isinstance(value, Seq) and value.kind not in ("str", "bytes") and value.known != ():
            # Printing the items is taken to succeed.
            self.operation(Opaque(term(0), "the items that are printed"))
        return unknowns.text(path)

    def is_instance(self, value: Ref | Opaque, classes: Sequence[str | Class]) -> Term:
        path = self._path
        if isinstance(value, Opaque):
            names = " ".join(cls if isinstance(cls, str) else repr(cls.key) for cls in classes)
            with path.depending_on([value.address], f"isinstance {names}"):
                return path.fresh("Bool")
        wanted = {cls if isinstance(cls, str) else cls.key for cls in classes}
        fitting = [
            cls
            for cls in value.classes
            if wanted & {*cls.ancestors, f"builtins.{cls.base}", "builtins.object"}
        ]
        is_unsure = any(
            "typing.Protocol" in cls.ancestors
            if isinstance(cls, Class)
            else not cls.startswith(("builtins.", "types."))
            for cls in classes
        ) or any(
            cls.error or look_up(self._heap.machine.job, cls, "") == Unread(True) for cls in value.classes
        )
        return self._heap.has_class(value, fitting) | (path.fresh("Bool") if is_unsure else FALSE)


def _refuse() -> Value:
    raise Unsupported("such a value as text")


def _is_inert(value: Value) -> bool:
    """Whether code that is given a value can reach nothing mutable of the project through it."""
    for part in reachable([value]):
        if isinstance(part, Seq) and part.known is None and part.kind not in ("str", "bytes"):
            if not _is_inert(sample(part)):
                return False
        elif isinstance(part, Box | Ref | Routine) or (isinstance(part, Opaque) and not part.is_library):
            return False
    return True
