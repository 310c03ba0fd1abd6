"""The course's own wheel holds only the course, and its libraries need no compiler."""

import shutil
import subprocess
import tarfile
import zipfile

import pytest

INTEL_MAC = "x86_64-apple-darwin"
OTHERS = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc", "x86_64-manylinux_2_28"]
SUPPORTED = [(platform, python) for platform in OTHERS for python in ("3.11", "3.15")]
SUPPORTED += [(INTEL_MAC, "3.11"), (INTEL_MAC, "3.13")]

LEFT_BY_USE = [
    "grades.csv",
    "handout/06_3_reinforce.ipynb",
    "notebooks/grades.csv",
    "notebooks/Untitled.ipynb",
    "notebooks/2027_marks.ipynb",
    "notebooks/06_5_my_answers.ipynb",
    "notebooks/06_3_reinforce-Copy1.ipynb",
    "notebooks/06_3_reinforce (1).ipynb",
    "notebooks/06_3_reinforce copy.ipynb",
    "notebooks/.ipynb_checkpoints/06_3_reinforce-checkpoint.ipynb",
    "notebooks/course_code_0a1b2c3d/course_utils/mdp.py",
    "notebooks/submitted/06_3_reinforce.ipynb",
    "notebooks/zh/06_3_reinforce-Copy1.ipynb",
    "notebooks/zh/Untitled1.ipynb",
    "notebooks/zh/06_5_my_answers.ipynb",
    "notebooks/zh/handout/06_3_reinforce.ipynb",
    "course_code_0a1b2c3d/course_utils/mdp.py",
    "course_utils/.DS_Store",
    "course_utils/._mdp.py",
    "course_utils/.ipynb_checkpoints/mdp-checkpoint.py",
    "course_utils/__pycache__/mdp.cpython-311.pyc",
    "course_utils/course_code_0a1b2c3d/course_utils/mdp.py",
    "course_utils/lessons/grades.csv",
    "course_utils/mdp-Copy1.py",
    "course_utils/mdp.py.orig",
    "course_utils/notes.ipynb",
    "course_utils/untitled.py",
]


@pytest.mark.parametrize(("platform", "python"), SUPPORTED)
def test_every_library_that_an_install_chooses_has_a_wheel(platform, python, repository, uv):
    # Unlike pip, uv can evaluate environment markers for another machine.
    resolve = ["pip", "compile", "--python-platform", platform, "--python-version", python]
    # Like pip, it takes the newest version that is allowed, even if that has no wheel.
    chosen = uv(*resolve, "pyproject.toml", "--extra=lab", "--extra=test", cwd=repository)
    assert "numba==" in chosen and "jupyterlab==" in chosen
    uv(*resolve, "--only-binary=:all:", "-", input=chosen)


def test_a_build_in_a_used_clone_holds_only_the_course(repository, uv, tmp_path):
    clone = shutil.copytree(repository, tmp_path / "clone")
    tracked = ["git", "ls-files", "course_utils", "notebooks"]
    course = set(subprocess.check_output(tracked, cwd=clone, text=True).splitlines())
    (clone / ".gitignore").unlink()  # a ZIP made by hand may lack it
    for name in LEFT_BY_USE:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).touch()
    uv("build", "--sdist", "--wheel", "--out-dir", tmp_path, clone)

    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == {f"course_utils/{name.removeprefix('course_utils/')}" for name in course}
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == course | {"PKG-INFO", "README.md", "pyproject.toml"}
