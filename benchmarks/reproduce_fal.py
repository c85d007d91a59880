"""`fairpick reproduce fal`: its time at the paper's ten splits, and its claims once settled. It takes hours."""

import tempfile
import time

from harness import arguments, claims_table, publish, verdict

from fairpick.papers.fal.report import reproduce_fal

MINUTES = 15


def main():
    options = arguments(__doc__, needs_data=True, jobs=-1, out="")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        reproduce_fal(folder, data_dir=options.data_dir, n_jobs=options.jobs)
        minutes = (time.perf_counter() - start) / 60
        claims = reproduce_fal(options.out or folder, data_dir=options.data_dir, settle=True, n_jobs=options.jobs)
    publish(
        "reproduce_fal_speed",
        f"`fairpick reproduce fal` takes {minutes:.1f} minutes at the paper's ten splits. "
        f"At most {MINUTES}: {verdict(minutes <= MINUTES)}.",
        script="reproduce_fal",
    )
    own, further = (claims_table([claim for claim in claims if claim.further == each]) for each in (False, True))
    publish("reproduce_fal", f"Means with 95% intervals.\n\n{own}\nIn the authors' other settings:\n\n{further}")


if __name__ == "__main__":
    main()
