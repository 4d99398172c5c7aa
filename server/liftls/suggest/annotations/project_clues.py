"""The clues that other functions hold: callers, the users of a field, overrides and similar functions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from liftls.semantic.inputs import Word, definitions_with
from liftls.suggest.annotations import neighbours
from liftls.suggest.annotations.clues import Gatherer
from liftls.suggest.annotations.usage import Call, Usage, usage_in
from liftls.suggest.similar import alike
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.types import declared, terms
from liftls.types.calling import paired
from liftls.types.guesses import Clue, Guess, Source
from liftls.types.terms import Signature

_STARRED = {nodes.Passing.VAR_POSITIONAL, nodes.Passing.VAR_KEYWORD}


class ProjectGatherer(Gatherer):
    """Its `read` must give the ranker's first guesses for parameters and results."""

    is_final = True

    def _guessed(self, source: Source) -> Guess:
        return self._read(source)

    def _from_others(self, param: nodes.Param | None, position: int) -> list[Clue]:
        clues = [*self._passed.get(param.name, ())] if param else []
        for signature, relation in self._relatives:
            clues += self._from_relative(signature, relation, param, position)
        clues += self._from_similar(param) if param else self._result_uses()
        return clues

    def _of_field(self, field: str) -> list[Clue]:
        db, path, owner = self.ctx.db, self.ctx.key.path, self.ctx.definition.owner
        readers = definitions_with(db, (path, Word("reads", field[1:])))
        methods = [key for key in readers if key.name.rpartition(".")[0] == owner]
        return [
            clue
            for method in methods[: neighbours.MOST_CALLERS]
            for use, quote in usage_in(db, method).uses.get(field, ())
            if (clue := self._clue(use, method, "field ", quote))
        ]

    @cached_property
    def _callers(self) -> dict[Key, Usage]:
        db, key = self.ctx.db, self.ctx.key
        found = neighbours.likely_callers(db, key, self.ctx.definition.owner)
        return {caller: usage_in(db, caller) for caller in found}

    def _result_uses(self) -> Iterator[Clue]:
        if self._body.result.union == (terms.NONE,) and not self.ctx.scope.is_placeholder:
            return
        for caller, usage in self._callers.items():
            for use, quote in usage.uses.get(self.ctx.key, ()):
                if (clue := self._clue(use, caller, "result ", quote)) and clue.source != "result library":
                    yield clue

    @cached_property
    def _passed(self) -> dict[str, list[Clue]]:
        """What the callers pass, by parameter."""
        key, found = self.ctx.key, dict[str, list[Clue]]()
        params = declared.signature(self.ctx.db, key).params
        for caller, usage in self._callers.items():
            for call in usage.calls.get(self._name, ()):
                source = self._source_of(call)
                for param, argument in (source and paired(params[call.is_bound :], call.arguments)) or ():
                    is_handed_on = caller == key and argument.guess.about == (param.name, "")
                    if not (param.type or is_handed_on) and (guess := self._resolved(argument.guess)).union:
                        start, end, quote = call.quotes[argument.position]
                        clue = Clue(source, guess.standing_for(None), Place(caller, start, end), quote=quote)
                        found.setdefault(param.name, []).append(clue)
        return found

    def _source_of(self, call: Call) -> str:
        """Empty if the call is of another function."""
        if call.key:
            return "passed" if call.key == self.ctx.key else ""
        callee = self._resolved(call.callee).union
        if terms.is_vague(callee):
            return "maybe passed" if self.ctx.receiver else ""
        path, name, _ = self.ctx.key
        return "passed" if any(function[:2] == (name, path) for function in callee) else ""

    @cached_property
    def _overriders(self) -> list[Key]:
        return neighbours.overriders(self.ctx.db, self.ctx.key, self.ctx.definition.owner)

    @property
    def is_overridden(self) -> bool:
        return bool(self._overriders)

    @cached_property
    def _relatives(self) -> list[tuple[Signature, str]]:
        """The method that this one overrides, those that override it, and other functions of its name."""
        db, key, base = self.ctx.db, self.ctx.key, self._base
        relations = dict.fromkeys(self._overriders, "overrider")
        for other in neighbours.namesakes(db, key):
            is_accessor = other[:2] == key[:2] and {other.variant, key.variant} == {"", "setter"}
            relations.setdefault(other, "accessor" if is_accessor else "namesake")
        others = [other for other in relations if not base or other != base.key]
        found = [(base, "base")] if base else []
        others = others[: neighbours.MOST_RELATIVES - len(found)]
        return found + [(declared.signature(db, other), relations[other]) for other in others]

    def _from_similar(self, param: nodes.Param) -> Iterator[Clue]:
        db = self.ctx.db
        for key, name, likeness in alike(db, self.ctx.key, param.name):
            other = next(other for other in declared.signature(db, key).params if other.name == name)
            if other.passing is not param.passing and {other.passing, param.passing} & _STARRED:
                continue
            guess = (
                Guess(other.type, 1, "declared") if other.type else self._read(Source("parameter", key, name))
            )
            if not terms.is_vague(guess.union):
                nearness = "close" if likeness >= 0.7 else "near" if likeness >= 0.5 else "far"
                yield Clue(f"similar {nearness}", guess, Place(key, 0, 0), name)
