"""The metric-fair paper's claims beside what is measured: `fairpick reproduce amf`, as a table for the manual."""

import tempfile

from harness import arguments, publish, table

from fairpick.papers.amf.report import reproduce_amf


def main():
    options = arguments(__doc__, needs_data=True, trials=20, jobs=-1, out="")
    with tempfile.TemporaryDirectory() as folder:
        out = options.out or folder
        claims = reproduce_amf(out, data_dir=options.data_dir, trials=options.trials, n_jobs=options.jobs)
    rows = [[claim.source, claim.claim, claim.measured, f"**{claim.verdict}**"] for claim in claims]
    setting = f"Means over {options.trials} paired splits, with 95% intervals.\n\n"
    publish("reproduce_amf", setting + table(["Where", "The paper's claim", "Measured", "Verdict"], rows))


if __name__ == "__main__":
    main()
