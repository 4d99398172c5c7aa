"""M3: the metrics that show a refactoring going wrong, and the alerts on them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, field_validator

from liftls.data.session import Finding
from liftls.errors import Unfit, counted, suggest
from liftls.survey.plan.alerts import metrics_in
from liftls.survey.plan.conventions import words
from liftls.survey.plan.fields import Some, Text
from liftls.survey.plan.holes import phases
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, general, quoted
from liftls.syntax import nodes

_METRIC = r"[^\W\d][\w.:]*"
# Prometheus adds these to the name that the code gives.
_SERIES = re.compile(r"_(?:total|count|sum|bucket)$")


class Monitoring(HoleValue):
    metrics: Some[Annotated[str, Field(pattern=f"^{_METRIC}$")]]
    # The conditions, by the alert's name.
    alerts: Annotated[dict[Text, str], Field(min_length=1)]

    @field_validator("alerts", mode="before")
    @classmethod
    def _named(cls, data: Any) -> Any:
        listed = [data] if isinstance(data, str) else data
        return (
            {f"alert {n}": alert for n, alert in enumerate(listed, 1)} if isinstance(listed, list) else data
        )

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """Only alerts on missing metrics are suggested, since thresholds are the user's to choose."""
        found: dict[str, None] = {}
        for _, node in case.codebase.matching(rf"\b(?:{'|'.join(words('metric-makers'))})\(\s*[\"']"):
            first = (
                node.argument(0)
                if isinstance(node, nodes.Call) and node.name in words("metric-makers")
                else None
            )
            if (
                isinstance(first, nodes.Str)
                and re.fullmatch(_METRIC, name := first.value or "")
                and re.search("[_.]", name)
            ):
                found[name] = None
        if found:
            yield {
                "metrics": list(found),
                "alerts": {f"{metric} is silent": f"absent({metric}) for 10m" for metric in found},
            }

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        for name, condition in self.alerts.items():
            try:
                used = metrics_in(condition)
            except Unfit as error:
                yield general(f"the alert `{name}` does not parse: {error}")
                continue
            if not used:
                yield (general(f"the alert `{name}` uses no metric"))
            for series in dict.fromkeys(used):
                if series not in self.metrics and _SERIES.sub("", series) not in self.metrics:
                    hint = suggest(series, self.metrics)
                    yield general(f"the alert `{name}` uses `{series}`, which is not declared{hint}")
        for metric in self.metrics:
            if not _is_named(case, metric):
                yield general(f"no string in the code names the metric `{metric}`")

    def summary(self, case: HoleContext) -> str:
        return f"{counted(len(self.alerts), 'alert')} on {quoted(self.metrics)}"


def _is_named(case: HoleContext, metric: str) -> bool:
    spellings = {metric, _SERIES.sub("", metric)}
    return any(
        isinstance(node, nodes.Str)
        and node.value in spellings
        and not isinstance(ctx.scope.parents.get(node), nodes.ExprStmt)
        for ctx, node in case.codebase.matching("|".join(map(re.escape, spellings)))
    )


QUESTION = PlanQuestion(
    "M3_monitoring",
    "Monitoring",
    "Which metrics would show the change going wrong, and when should they alert?",
    (phases.MIGRATION.identifier,),
    Monitoring,
    {
        "metrics": ["checkout_errors", "checkouts"],
        "alerts": {"failing": "rate(checkout_errors[5m]) / rate(checkouts[5m]) > 1% for 10m"},
    },
)
