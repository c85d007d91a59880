"""Made-up pools of any size for the timing benchmarks, and the peak memory of a process."""

import resource
import sys
from pathlib import Path

import numpy as np
import polars as pl

CLASSES = ["no", "yes"]
LEVELS = 12


def made_up(rows, numbers, categories=0, seed=0):
    """A frame with the sensitive column "group", and each row's score: a number to predict, "yes" where positive."""
    rng, slopes = np.random.default_rng(seed), np.random.default_rng(0)
    group = rng.random(rows) < 0.35
    score = rng.standard_normal(rows, np.float32) * 0.5 - 0.3
    columns = {"group": pl.Series(["a", "b"]).gather(group.astype(np.uint8))}
    for i in range(numbers):
        columns[f"x{i}"] = values = rng.standard_normal(rows, np.float32) + np.float32(0.6) * group * (i < 3)
        score += np.float32(slopes.uniform(0.5, 1) / (1 + i)) * values
    for i in range(categories):
        codes = np.minimum(rng.geometric(0.25, rows) - 1 + (group & (i < 2)), LEVELS - 1)
        columns[f"c{i}"] = pl.Series([f"level {level}" for level in range(LEVELS)]).gather(codes)
        score += (slopes.normal(size=LEVELS) / (1 + i)).astype(np.float32)[codes]
    return pl.DataFrame(columns), score


def write_parquet(path, rows, numbers, categories=0, part_rows=250_000):
    """Write such a pool as one file without ever holding it, and return the scores."""
    parts, scores = [], []
    for seed, start in enumerate(range(0, rows, part_rows)):
        frame, score = made_up(min(part_rows, rows - start), numbers, categories, seed)
        parts.append(path.with_suffix(f".{seed}.part"))
        frame.write_ipc(parts[-1])
        scores.append(score)
    pl.scan_ipc(parts).sink_parquet(path, compression="lz4")
    for part in parts:
        part.unlink()
    return np.concatenate(scores)


def answers(scores, regression=False):
    return scores if regression else np.array(CLASSES)[(scores > 0).astype(int)]


def peak_gigabytes(usage=None):
    """Of this process, or of the one that ``usage`` describes."""
    if usage is None and (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
