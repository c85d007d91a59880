import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
        entry_points = archive.read(next(name for name in packed if name.endswith("entry_points.txt"))).decode()
    files = (path for path in (ROOT / "src" / "fairpick").rglob("*") if path.is_file())
    wanted = {path.relative_to(ROOT / "src").as_posix() for path in files if "__pycache__" not in path.parts}
    assert wanted - packed == set()
    data = ["datasets/bundled/adult.parquet", "report/templates/base.html", "report/static/report.css", "py.typed"]
    assert {f"fairpick/{name}" for name in data} <= packed
    assert "fairpick = fairpick.cli:main" in entry_points
