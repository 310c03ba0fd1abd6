"""A figure that has left the page is freed, and one that is still on it stays live."""

import gc
import weakref

import pytest
from IPython import get_ipython

SET_UP = """
import weakref
from course_utils.display import *

figures, controls = [], []

def make(kind):
    fig, ax = figure(height=1)
    figures.append(weakref.ref(fig))
    controls.append(slider("k", 0, 0, 9, 1))
    if kind is Picture:
        return Picture(fig)
    train = [lambda k: k] * (kind is Retrain)
    return kind(fig, *train, lambda k: drawn_for.append(k), k=controls[-1])

drawn_for = []
"""


@pytest.fixture
def shell(run_cell):
    run_cell(SET_UP)
    return get_ipython()


def run(shell, code, cell_id):
    shell.run_cell(code, store_history=True, cell_id=cell_id).raise_error()


@pytest.mark.parametrize("ids", [True, False], ids=["cell ids", "no ids"])
@pytest.mark.parametrize("kind", ["Lab", "Retrain", "Picture"])
def test_reruns_level_off_and_other_cells_stay_live(shell, kind, ids):
    run(shell, "display(make(Lab))", "first" if ids else None)
    for i in range(30):
        edit = f"  # edit {i}" * ids
        run(shell, f"make({kind}){edit}", "second" if ids else None)
    names = shell.user_ns
    assert sum(figure() is not None for figure in names["figures"]) <= 11
    gc.collect()
    names["controls"][0].value = 7
    assert names["drawn_for"][-1] == 7


def test_a_lab_with_a_name_outlives_its_cell(shell):
    run(shell, "mine = make(Lab)\nmine", "cell")
    for _ in range(8):
        run(shell, "make(Lab)", "cell")
    assert shell.user_ns["mine"].widget.comm is not None


def test_labs_in_a_layout_of_ones_own_stay_live(shell):
    run(shell, "import ipywidgets\nipywidgets.HBox([make(Lab).widget, make(Lab).widget])", "cell")
    gc.collect()
    run(shell, "make(Lab)", "another")
    shell.user_ns["controls"][0].value = 7
    assert shell.user_ns["drawn_for"][-1] == 7


def test_a_lab_that_is_gone_no_longer_answers_for_a_copy_of_its_output(shell):
    lab = shell.user_ns["make"](shell.user_ns["Lab"])
    moved = lab._moved
    sent = []
    moved.comm.send = lambda data, **_: sent.append(data["state"])
    moved.set_state({"value": 3})
    assert sent == [{"value": ""}]
    del lab
    gc.collect()
    moved.set_state({"value": 3})
    assert sent == [{"value": ""}]


def test_a_lab_that_was_never_shown_is_freed_with_its_widgets(shell):
    make, Lab = shell.user_ns["make"], shell.user_ns["Lab"]
    image = weakref.ref(make(Lab)._image)
    gc.collect()
    make(Lab)
    gc.collect()
    assert image() is None
