"""The claims of "Fair Active Learning" beside what `fairpick reproduce fal` measures, and how long that takes.

With --settle 1 it writes a second page, for the claims that get further splits. That takes an hour on two cores.
"""

import tempfile
import time
from dataclasses import replace

from harness import arguments, claims_table, publish, verdict

from fairpick.papers.fal.report import reproduce_fal

MINUTES = 15


def tables(claims):
    own, further = (claims_table([claim for claim in claims if claim.further == each]) for each in (False, True))
    return f"Means with 95% intervals.\n\n{own}\nIn the authors' other settings:\n\n{further}"


def main():
    options, start = arguments(__doc__, needs_data=True, settle=0, out=""), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        claims = reproduce_fal(options.out or folder, data_dir=options.data_dir, settle=bool(options.settle))
    minutes = (time.perf_counter() - start) / 60
    if options.settle:
        settled = [replace(claim, as_in_paper=None) for claim in claims if claim.as_in_paper]
        publish("reproduce_fal_settled", tables(settled))
    else:
        timing = f"The run takes {minutes:.1f} minutes. At most {MINUTES}: {verdict(minutes <= MINUTES)}."
        publish("reproduce_fal", f"{tables(claims)}\n{timing}")


if __name__ == "__main__":
    main()
