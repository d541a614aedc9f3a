"""What a column's header suggests that it holds."""

import re
from collections.abc import Iterable

from onebit.errors import InputError

ROLES = {
    "row": r"row|user|person|subject|student|respondent|participant|voter|member|name|model|id",
    "col": r"col|column|item|movie|film|question|task|product|bill|comment|assay",
    "value": r"y|value|rating|answer|response|vote|liked?|correct|label|score|outcome",
}


def role_of(name: str) -> str | None:
    """Whether a header is a usual one for "row", "col" or "value"."""
    pattern = r"({})([ _.-]?id)?".format
    roles = (role for role, words in ROLES.items() if re.fullmatch(pattern(words), name.lower()))
    return next(roles, None)


def refuse_labels_as_ratings(headers: Iterable[object]) -> None:
    """A threshold gives any number a meaning, so it would turn a column of ids into yeses."""
    for header in map(str, headers):
        if role_of(header) in ("row", "col"):
            raise InputError(
                f"The column {header!r} looks like labels, not ratings. Name it in `row`, or list "
                "the columns of ratings in `value`. A table with one answer on each line is "
                "long, and needs `row`, `col` and `value`."
            )
