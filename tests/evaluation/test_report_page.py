"""The report in a real browser, for a tracker whose answers are written down here."""

import numpy as np
import pytest

from pin_jax import Dialogue, Turn, score
from pin_jax.data.schema import Slot
from pin_jax.evaluation.report.analysis import analyse, findings
from pin_jax.evaluation.report.browser import add_details, browsed
from pin_jax.evaluation.report.page import page
from pin_jax.models.interface import Evidence
from tests.evaluation.chromium import opened_tab

HOSTILE = "</script><img src=x onerror=alert(1)>$title <!-- %zz \x1b[2J\ud83d"
EAST, WEST, TEN = {"hotel-area": "east"}, {"hotel-area": "west"}, {"taxi-leaveat": "10:00"}
TURNS = {
    "right": [("In the east", EAST, EAST)],
    "late": [("Hello", {}, {}), ("Now east", EAST, WEST), ("At ten", EAST | TEN, WEST), ("Bye", None, WEST)],
    "extra": [("Just looking", {}, TEN)],
    HOSTILE: [(HOSTILE, {HOSTILE: HOSTILE}, {HOSTILE: f"{HOSTILE}!"})],
}
ANSWERS = {user: state for turns in TURNS.values() for user, _, state in turns}


class Scripted:
    """A model and its stream. Each slot attends to the latest word, and only "west" is in doubt."""

    def __init__(self, slots=()):
        self.slots, self._words = slots, 0

    def for_dialogue(self, dialogue):
        return Scripted([slot.name for slot in dialogue.schema])

    def stream(self, params):
        return Scripted(self.slots)

    def update(self, turn, normalised):
        state = ANSWERS[turn.user]
        return state, {slot: 0.6 if value == "west" else 0.95 for slot, value in state.items()}

    def explain(self, turn, normalised):
        words = turn.user.lower().split()
        self._words += len(words)
        return Evidence([], words, np.eye(self._words)[[-1] * len(self.slots)], {})


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    schema = tuple(map(Slot, ["hotel-area", "taxi-leaveat", HOSTILE]))
    dialogues = [
        Dialogue(tuple(Turn(user, "", gold) for user, gold, _ in turns), name, schema=schema)
        for name, turns in TURNS.items()
    ]
    states = [[state for *_, state in turns] for turns in TURNS.values()]
    found = [findings(*pair, "exact", {"east"}) for pair in zip(dialogues, states, strict=True)]
    shown = list(map(browsed, dialogues, states, found))
    for index in (0, 1, 3):
        add_details(shown[index], dialogues[index], Scripted(), None)
    file = tmp_path_factory.mktemp("report") / "report.html"
    html = page(HOSTILE, score(dialogues, states), analyse(found), "", [], shown, len(shown))
    file.write_text(html, encoding="utf-8")
    return file


@pytest.fixture(scope="module")
def browser():
    with opened_tab() as tab:
        yield tab


@pytest.fixture
def tab(browser, file):
    browser.open(file)
    yield browser
    assert browser.errors == []


def test_a_dialogue_opens_at_its_first_error(tab):
    assert tab.texts("#count, #place") == ["4 mistakes in 3 dialogues.", "late, turn 2"]
    assert tab.texts("#slots td") == ["hotel-area\nwrong value", "east", "west", "60%"]
    assert tab.texts("#text [title]") == ["east"]
    assert tab.texts(".mistake") == ["hotel-area: wrong value", "taxi-leaveat: missed"]
    tab.click(".turn", 2)
    assert tab.texts("#slots small") == ["wrong value, made earlier", "missed"]
    tab.click("#attention")
    assert tab.texts(".user") == ["Hello", "Now east", "At ten", "Bye"]
    tab.click(".turn", 3)
    assert tab.texts("#slots small") == ["not scored"]
    tab.click("#empty")
    assert len(tab.texts("#slots small")) == 3


def test_the_filters(tab):
    tab.click("#wrong")
    assert tab.texts("#list span")[:3] == ["right", "late", "extra"]
    tab.select("#slot", "hotel-area")
    assert tab.texts("#list span") == ["right", "late"]
    tab.select("#slot", "taxi-leaveat")
    assert tab.texts("#list span, #place") == ["late", "extra", "late, turn 3"]
    tab.select("#kind", "spurious")
    assert tab.texts("#list span, #place") == ["extra", "extra, turn 1"]
    assert tab.value("get('unexplained').checkVisibility()")
    tab.select("#kind", "wrong value")
    assert tab.texts("#count") == ["0 mistakes in 0 dialogues."]
    assert not tab.value("get('text').checkVisibility()")


def test_each_table_links_to_its_examples(tab):
    counts = {}
    links = tab.value(
        "[...document.querySelectorAll('td a')]"
        ".map(link => [link.closest('section').firstChild.innerText, link.innerText])"
    )
    for index, (table, text) in enumerate(links):
        tab.click("td a", index)
        assert tab.value("Math.abs(get('browse').getBoundingClientRect().top) < 20")
        count = int(tab.texts("#count")[0].split()[0])
        if text.isdigit() and table != "By turn":
            assert count == int(text)
        counts.setdefault(table, []).append(count)
    assert counts == {
        "Errors by kind": [1, 1, 2],
        "By confidence": [1, 0, 1, 0],
        "Commonest confusions": [1, 1],
        "Commonest missed and spurious values": [1, 1],
        "By slot": [2, 1, 1, 1, 1, 1, 1],
        "By domain": [1, 1, 2],
        "Values unseen in training": [1, 2],
        "By turn": [2, 1, 1],
        "Overlapping slots": [1, 1, 2],
    }
    assert tab.texts("#more") == ["slots named leaveat"]
    tab.click("#more")
    assert tab.texts("#count") == ["4 mistakes in 3 dialogues."]


def test_confidence_is_counted_once_a_value_and_only_in_the_first_dialogues(tab):
    rows = tab.texts("section:nth-child(2) tr")[1:4]
    assert [row.split() for row in rows] == [
        ["90%", "or", "more", "1", "100.0%"],
        ["70", "to", "90%", "0"],
        ["50", "to", "70%", "1", "0.0%"],
    ]


def test_text_stays_text(tab):
    tab.click("#list button", 2)
    assert tab.texts("#slots td")[1].startswith("</script><img src=x onerror=alert(1)>$title <!-- %zz")
    assert tab.texts("h1")[0].startswith("</script><img")
    assert tab.value("[document.images.length, document.scripts.length]") == [0, 2]


def test_it_fits_a_phone(tab, file):
    tab.open(file, width=390)
    assert tab.value("document.documentElement.scrollWidth") == 390
