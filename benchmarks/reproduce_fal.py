"""The claims of "Fair Active Learning" beside what is measured: `fairpick reproduce fal --settle`, as a table."""

import tempfile

from harness import arguments, claims_table, publish

from fairpick.papers.fal.report import reproduce_fal


def main():
    options = arguments(__doc__, needs_data=True, jobs=-1, out="")
    with tempfile.TemporaryDirectory() as folder:
        claims = reproduce_fal(options.out or folder, data_dir=options.data_dir, settle=True, n_jobs=options.jobs)
    own, further = (claims_table([claim for claim in claims if claim.further == each]) for each in (False, True))
    publish("reproduce_fal", f"Means with 95% intervals.\n\n{own}\nIn the authors' other settings:\n\n{further}")


if __name__ == "__main__":
    main()
