"""The homeworks through nbgrader, by the commands in docs/teaching.md."""

import csv
import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import nbformat
import pytest

from course_utils.cli import main
from course_utils.cli.editions import exercise_name, has_tag, lessons, source, worked_answer
from course_utils.cli.for_nbgrader import homeworks, points

TEACHING = (Path(__file__).parents[1] / "docs" / "teaching.md").read_text(encoding="utf-8")
COMMANDS = [line.split("#")[0] for line in re.findall(r"(?m)^nbgrader .*", TEACHING)]


def nbgrader(folder, verb, assignment):
    (command,) = (x for x in COMMANDS if x.split()[1] == verb)
    words = shlex.split(command.replace("homework_6", assignment))
    activated = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    }
    done = subprocess.run(words, cwd=folder, env=activated, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def homework(language, name):
    """{exercise: (worked solution, points)}, and the points of the written problems."""
    cells = lessons(language)[name]["cells"]
    code = {
        exercise_name(cell): (worked_answer(cells, i), points(cell))
        for i, cell in enumerate(cells)
        if has_tag(cell, "exercise")
    }
    return code, sum(points(cell) for cell in cells if has_tag(cell, "answer"))


def mark(folder, language, name, submissions):
    """Each submission maps cells' names to what was written there. Gives the CSV's rows."""
    pytest.importorskip("nbgrader")
    assignment = f"homework_{name[1]}"
    main(["export", str(folder), "--nbgrader", "--lang", language])
    folder = folder / "zh" if language == "zh" else folder
    nbgrader(folder, "generate_assignment", assignment)
    released = folder / "release" / assignment / name

    text = "\n".join(cell.source for cell in nbformat.read(released, as_version=4).cells)
    cells = lessons(language)[name]["cells"]
    for i in (i for i, cell in enumerate(cells) if points(cell)):
        assert max(worked_answer(cells, i).splitlines()[1:], key=len) not in text
    assert "seed=2718" not in text

    for student, answers in submissions.items():
        notebook = nbformat.read(released, as_version=4)
        for cell in notebook.cells:
            cell.source = answers.get(
                cell.metadata.get("nbgrader", {}).get("grade_id"), cell.source
            )
        (folder / "submitted" / student / assignment).mkdir(parents=True)
        nbformat.write(notebook, folder / "submitted" / student / assignment / name)
    nbgrader(folder, "autograde", assignment)
    nbgrader(folder, "export", assignment)
    with (folder / "grades.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in rows}


LOOKS_THE_ANSWERS_UP = """
import numpy as np
from course_utils.lessons.checking import all_exercises

exercise = all_exercises()["update_baseline"]
seen = {
    str(list(case.values())): exercise.solution(*case.values())
    for case in exercise.cases(np.random.default_rng(0))
}


def update_baseline(*arguments):
    return seen[str(list(arguments))]


assert check(update_baseline)
"""


def test_four_submissions_get_the_marks_that_they_deserve(tmp_path):
    name = "06_5_homework_reinforce.ipynb"
    code, written = homework("en", name)
    right = {exercise: solution for exercise, (solution, _) in code.items()}
    lost = {
        "episode_returns": "from course_utils import returns\n\n\n"
        "def episode_returns(rewards, gamma):\n    return returns(rewards, gamma)",
        "episode_gradient": right["episode_gradient"].replace("return ", "return -"),
    }
    noisy = right["train_reinforce"].replace(
        "\n    ", "\n    import sys; print('10%', file=sys.stderr)\n    ", 1
    )
    endless = "def train_reinforce(*arguments):\n    while True:\n        pass"
    submissions = {
        "right": right | {"train_reinforce": noisy, "written_1": "A person marks this."},
        "partly": right | lost,
        "empty": {},
        "endless": right | {"train_reinforce": endless, "update_baseline": LOOKS_THE_ANSWERS_UP},
    }
    full = sum(worth for _, worth in code.values())
    expected = {
        "right": full,
        "partly": full - sum(code[exercise][1] for exercise in lost),
        "empty": 0,
        "endless": full - code["train_reinforce"][1] - code["update_baseline"][1],
    }
    marks = mark(tmp_path, "en", name, submissions)
    assert marks == {student: (score, full + written) for student, score in expected.items()}

    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as book:
        waiting = {
            x.student.id for x in book.assignment_submissions("homework_6") if x.needs_manual_grade
        }
    assert waiting == {"right"}


def test_07_6_in_chinese_earns_every_point_for_code(tmp_path):
    name = "07_6_homework_ppo.ipynb"
    code, written = homework("zh", name)
    full = sum(worth for _, worth in code.values())
    right = {exercise: solution for exercise, (solution, _) in code.items()}
    assert mark(tmp_path, "zh", name, {"right": right}) == {"right": (full, full + written)}


@pytest.mark.parametrize("name", homeworks(lessons()))
def test_each_problem_states_the_points_that_it_is_marked_out_of(name):
    cells = lessons()[name]["cells"]
    stated = re.findall(r"\((\d+) points?\)", "\n".join(map(source, cells)))
    assert [*map(int, stated)] == [points(cell) for cell in cells if points(cell)] != []
