"""This copy of boostbench as a wheel, for workers that do not have it."""

import io
import zipfile
from importlib.metadata import version
from pathlib import Path


def wheel() -> tuple[str, bytes]:
    """Return its file name and content. The same code gives the same bytes.

    It requires nothing, since a worker has no use for most of what the harness needs. A wheel is
    also a zip that Python can import from, which is how Spark takes it.
    """
    package, release = Path(__file__).parents[2], version("boostbench")
    files = {
        f"boostbench/{file.relative_to(package)}": file.read_text(encoding="utf-8")
        for file in sorted(package.rglob("*.py"))
    }
    about = f"boostbench-{release}.dist-info"
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: boostbench\nVersion: {release}\n"
    files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return f"boostbench-{release}-py3-none-any.whl", content.getvalue()
