"""The metric-fair paper's claims beside what is measured: `fairpick reproduce amf`, as a table for the manual."""

import tempfile

from harness import arguments, claims_table, publish

from fairpick.papers.amf.report import reproduce_amf


def main():
    options = arguments(__doc__, needs_data=True, jobs=-1, out="")
    with tempfile.TemporaryDirectory() as folder:
        claims = reproduce_amf(options.out or folder, data_dir=options.data_dir, settle=True, n_jobs=options.jobs)
    publish("reproduce_amf", f"Means with 95% intervals.\n\n{claims_table(claims)}")


if __name__ == "__main__":
    main()
