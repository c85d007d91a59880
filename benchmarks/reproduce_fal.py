"""The claims of "Fair Active Learning" beside what is measured: `fairpick reproduce fal`, as a table for the manual."""

import tempfile

from harness import arguments, publish, table

from fairpick.papers.fal.report import reproduce_fal


def main():
    options = arguments(__doc__, needs_data=True, trials=10, adult_pool_rows=0, jobs=-1)
    cap = options.adult_pool_rows or None
    with tempfile.TemporaryDirectory() as folder:
        claims = reproduce_fal(
            folder, data_dir=options.data_dir, trials=options.trials, adult_pool_rows=cap, n_jobs=options.jobs
        )
    rows = [[claim.source, claim.claim, claim.measured, f"**{claim.verdict}**"] for claim in claims]
    pool = f"sampled down to {cap:,} rows (`--adult-pool-rows {cap}`), unlike the paper's" if cap else "whole"
    setting = f"Means over {options.trials} paired splits, with 95% intervals. Adult's pool is {pool}.\n\n"
    publish("reproduce_fal", setting + table(["Where", "The paper's claim", "Measured", "Verdict"], rows))


if __name__ == "__main__":
    main()
