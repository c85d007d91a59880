"""``alternatives``."""

import json
from typing import Annotated

from typer import Option

from fairpick.cli.options import OpenedToFit
from fairpick.formatting import text_table


def alternatives(
    project: OpenedToFit,
    as_json: Annotated[bool, Option("--json", help="For programs, with more figures.")] = False,
) -> None:
    """Compare other models from the same labels: what each achieves, and its gaps."""
    from fairpick.audit.alternatives import better_in_words, shown

    found = project.alternatives()
    if as_json:
        print(json.dumps(found.to_dicts(), indent=2))
    else:
        print(text_table(shown(found)))
        print("\nEstimates for new rows, with 95% intervals. The models share their labels, and so their errors.")
        if better := better_in_words(found):
            print(better)
