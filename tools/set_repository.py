"""Tell the lessons where the course is published, so that they open and install on Colab.

With no address, they ask there for the repository's ZIP instead.
"""

import argparse
import re
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

from course_utils.cli.editions import has_tag, lesson_paths

ROOT = Path(__file__).parents[1]
COLAB = "https://colab.research.google.com"
BADGE = re.compile(r"\s*\[!\[Open in Colab\]\(\S+?\)\]\(\S+?\)")

FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}}  # for Colab, and for JupyterLab

# Both editions have the same code, and the catalogue is not installed yet, so the cell says
# everything in both languages. IPython shows a UsageError as one line, with no traceback.
SETUP = """\
# @title Set-up for Colab · Colab 环境准备 {{display-mode: "form"}}
import importlib.util
import sys


def install_course():
{find_source}
    command = [sys.executable, "-m", "pip", "install", "--quiet", source]
    if (pip := subprocess.run(command, capture_output=True, text=True)).returncode:
        print(pip.stderr)
        raise UsageError("pip failed, so run this cell again. 安装失败，请重新运行本单元格。")
    importlib.invalidate_caches()


if "google.colab" in sys.modules and not importlib.util.find_spec("course_utils"):
    install_course()"""

FROM_ADDRESS = """\
    import subprocess

    from IPython.core.error import UsageError

    source = "git+{url}@{branch}\""""

FROM_UPLOAD = """\
    import io, pathlib, subprocess, tempfile, zipfile  # noqa: E401, I001
    from google.colab import files
    from IPython.core.error import UsageError

    print("Upload the course's ZIP. 请上传本课程的 ZIP 文件。(GitHub: Code → Download ZIP)")
    uploads, folder = files.upload(), pathlib.Path(tempfile.mkdtemp())
    try:
        (upload,) = (data for name, data in uploads.items() if name.lower().endswith(".zip"))
        zipfile.ZipFile(io.BytesIO(upload)).extractall(folder)
        ours = b'name = "policy-gradient-course"'
        source = min(x.parent for x in folder.rglob("pyproject.toml") if ours in x.read_bytes())
    except Exception:  # cancelled, not a ZIP, damaged, or another project's
        raise UsageError(
            "The course's ZIP did not arrive, so run this cell again and choose that file. "
            "没有收到本课程的 ZIP 文件，请重新运行本单元格并选择该文件。"
        ) from None"""


def setup_code(url: str | None = None, branch: str = "main") -> str:
    """The first code of every lesson. On Colab it installs the course, and elsewhere is silent."""
    find_source = FROM_ADDRESS.format(url=url, branch=branch) if url else FROM_UPLOAD
    return SETUP.format(find_source=find_source)


def badge(url: str | None, branch: str, notebook: str) -> str:
    """Colab opens notebooks only from GitHub, so any other address gets no badge."""
    parts = urlsplit(url or "")
    if parts.hostname != "github.com":
        return ""
    link = f"{COLAB}/github{parts.path.removesuffix('.git')}/blob/{branch}/{notebook}"
    return f" [![Open in Colab]({COLAB}/assets/colab-badge.svg)]({link})"


def set_repository(root: Path, url: str | None = None, branch: str = "main") -> None:
    if url is not None:
        url = url.rstrip("/")
        if not re.fullmatch(r"(https|file)://[\w.~%:/+-]+", url):  # no password, quote or space
            raise ValueError(
                "The URL must be a plain https:// or file:// address, with no login in it."
            )
    if not re.fullmatch(r"[\w./-]+", branch):
        raise ValueError(f"{branch!r} is not the name of a branch or a tag.")

    for path in [*lesson_paths(root / "notebooks"), *lesson_paths(root / "notebooks" / "zh")]:
        notebook = nbformat.read(path, as_version=4)
        own = badge(url, branch, path.relative_to(root).as_posix())
        notebook.cells[0].source = BADGE.sub("", notebook.cells[0].source) + own.replace(
            " ", "\n\n", 1
        )
        for cell in notebook.cells:
            if has_tag(cell, "setup"):
                cell.source = setup_code(url, branch)
                cell.metadata.update(FOLDED)
        nbformat.write(notebook, path)

    for path in root.glob("README*.md"):
        text = re.sub(
            r"(?m)^\| \[[^]]+\]\((notebooks/\S+?\.ipynb)\)",
            lambda row: row[0] + badge(url, branch, row[1]),
            BADGE.sub("", path.read_text(encoding="utf-8")),
        )
        path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", help="the repository's public address, if it has one")
    parser.add_argument("--branch", default="main")
    args = parser.parse_args()
    try:
        set_repository(ROOT, args.url, args.branch)
    except ValueError as error:
        parser.error(str(error))
    if args.url is None:
        print("On Colab, the lessons now ask for the repository's ZIP.")
    elif not badge(args.url, args.branch, ""):
        print("The lessons now install from there. Colab's badges need GitHub, so there are none.")


if __name__ == "__main__":
    main()
