"""Tell SQL from other text."""

from __future__ import annotations

import re

_STATEMENT = re.compile(
    r"""(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+
    (?! (?:select|update|delete\s+from)\s+(?:an?|the|this|your|my|one)\s+(?!from\b|as\b|set\b|where\b)[a-z] )
    (?: select\b.*\bfrom\b | select\s+(?:\w+\(|[*'\d])
      | (?:insert|replace|merge)\s+(?:\w+\s+){0,2}into\b
      | update\b.+\bset\b | delete\s+from\b | with\b.+\bas\s*\(
      | pragma\s | truncate\s | explain\s+(?:select|query)
      | (?:create|drop|alter)\s+(?:\w+\s+){0,3}
        (?:table|index|view|database|schema|trigger|sequence|role)\b
      | (?:grant|revoke)\b.+\b(?:to|from)\b | attach\s+database\b )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# In capitals, a clause gives SQL away even where the start of the statement is not in sight.
_CLAUSE = re.compile(r"\b(?:WHERE\s+\S+\s*(?:[=<>]|LIKE\b|IN\b)|ORDER BY\s|GROUP BY\s|VALUES\s*\(|SELECT\s)")


def looks_like_sql(text: str) -> bool:
    return bool(_STATEMENT.match(text) or _CLAUSE.search(text))
