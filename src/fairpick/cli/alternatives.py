"""``alternatives``."""

import json
from typing import Annotated

from typer import Option

from fairpick.cli.options import OpenedToFit
from fairpick.formatting import text_table


def alternatives(
    project: OpenedToFit,
    as_json: Annotated[bool, Option("--json", help="Print JSON, which has more figures.")] = False,
) -> None:
    """Search for a less discriminatory model, using the same labels."""
    from fairpick.audit.alternatives import better_in_words, names_in_words, shown

    found = project.alternatives()
    if as_json:
        print(json.dumps(found.to_dicts(), indent=2))
    else:
        print(text_table(shown(found)))
        print("\nThese are estimates for new rows, with 95% intervals.")
        caution = "They use the same labels, so their errors are correlated."
        print(*filter(None, [caution, names_in_words(found), better_in_words(found)]), sep="\n")
