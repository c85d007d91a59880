"""How long `fairpick reproduce fal` takes at the paper's ten splits."""

import tempfile

from harness import arguments, publish, seconds, verdict

from fairpick.papers.fal.report import reproduce_fal

MINUTES = 15


def main():
    options = arguments(__doc__, needs_data=True)
    with tempfile.TemporaryDirectory() as folder:
        minutes = seconds(lambda: reproduce_fal(folder, data_dir=options.data_dir), repeats=1) / 60
    publish(
        "reproduce_fal_speed",
        f"`fairpick reproduce fal` takes {minutes:.1f} minutes at the paper's ten splits. "
        f"At most {MINUTES}: {verdict(minutes <= MINUTES)}.",
    )


if __name__ == "__main__":
    main()
