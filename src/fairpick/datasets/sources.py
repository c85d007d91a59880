"""Find a table that cannot be bundled: in the user's folder, or by a checked download."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError
from fairpick.io.names import find_column
from fairpick.io.reading import read_table

DataDir = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Source:
    """The names that a table's file goes by and, if it is public, its address and checksum."""

    names: tuple[str, ...]
    url: str | None = None
    sha256: str | None = None

    def read(self, data_dir: DataDir, columns: list[str]) -> pl.DataFrame:
        """These columns of the file in `data_dir` or, without one, of the download."""
        path = self._download() if data_dir is None else self._find(Path(data_dir).expanduser())
        frame = read_table(path)
        try:
            return frame.select(pl.col(find_column(frame.columns, name)).alias(name) for name in columns)
        except FairpickError as error:
            raise FairpickError(f"{path} is not the expected table. {error}") from None

    def is_in(self, data_dir: DataDir) -> bool:
        """Whether `data_dir` holds the file."""
        return data_dir is not None and bool(self._paths(Path(data_dir).expanduser()))

    def _paths(self, folder: Path) -> list[Path]:
        return [path for name in self.names for path in (folder / name, folder / f"{name}.gz") if path.is_file()]

    def _find(self, folder: Path) -> Path:
        if paths := self._paths(folder):
            return paths[0]
        remedy = f"Save {self.url} there, or name no folder to have it downloaded." if self.url else "Put it there."
        raise FairpickError(f"There is no {self.names[0]} in {folder}. {remedy}")

    def _download(self) -> Path:
        if self.url is None:
            raise FairpickError(f"{self.names[0]} cannot be downloaded. Name the folder that holds it (--data-dir).")
        import pooch

        cache = os.environ.get("FAIRPICK_CACHE") or pooch.os_cache("fairpick")
        try:
            return Path(pooch.retrieve(self.url, f"sha256:{self.sha256}", fname=self.names[0], path=cache))
        except (OSError, ValueError) as error:
            cause = "no copy could be fetched and saved" if isinstance(error, OSError) else "its checksum is wrong"
            raise FairpickError(
                f"Cannot download {self.url}: {cause}. Save it as {self.names[0]} in a folder, and name that "
                "folder (--data-dir)."
            ) from error
