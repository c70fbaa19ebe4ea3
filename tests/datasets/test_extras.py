import pytest
import toy

from taxotune.datasets.extras import read_descriptions, read_unlabelled
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.errors import InputError
from taxotune.experiment.dataset import read_dataset
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress
from taxotune.storage.settings import SharedSettings, SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

LABELS = Taxonomy.from_paths(toy.CUES)


def described(tmp_path, content):
    file = tmp_path / "labels.csv"
    file.write_text(content, encoding="utf-8")
    return read_descriptions(file, DataOptions(), LABELS, None)


@pytest.mark.parametrize(
    "content",
    [
        "label,description\nbilling > refund,Money back\ntech > wifi,No signal\n",
        "\ufeffDescription;Label\r\nMoney back;REFUND\r\n;\r\nNo signal;Tech>wifi\r\n",
        "Ours\n\nlabel,description\nrefund,Money\nrefund,back\ntech > wifi,No signal\ncrash,\n",
    ],
)
def test_descriptions_are_read_as_people_save_them(content, tmp_path):
    descriptions, notes = described(tmp_path, content)
    assert descriptions == {("billing", "refund"): "Money back", ("tech", "wifi"): "No signal"}
    assert "No row has 1 described label: 'tech > wifi'" in notes[-1]


def test_a_misspelt_label_is_pointed_out(tmp_path):
    assert "did you mean 'greeting'" in described(tmp_path, "label,description\ngreting,Hi\n")[1][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,text\na,b\n", "labels.csv needs the columns label and description"),
        ("label,description\nother,The rest\n", "line 2: 'other' could be 'billing > other' or"),
        ("label,description\ncrash,Down\n,Orphan\n", "line 3: the description has no label"),
        ("label,description\n", "describes no label"),
    ],
)
def test_bad_descriptions_are_named(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        described(tmp_path, content)


def test_an_unlabelled_text_comes_once_without_its_label_and_is_never_a_held_out_one(tmp_path):
    file = tmp_path / "more.csv"
    file.write_text("text,label\nnew,a\nNew,b\n,c\nheld out,d\nlast,e\n")
    rows, notes = read_unlabelled(file, DataOptions(), [Row("Held out")])
    assert [(row.text, row.labels) for row in rows] == [("new", ()), ("last", ())]
    assert notes == ["Left out 1 unlabelled text that the labelled or test rows also have."]


def test_a_sweep_keeps_them_and_lends_them_to_new_data(tmp_path):
    file = toy.write_csv(tmp_path / "a.csv", toy.rows())
    given = {"wifi": "?", "greeting": "Hi"}
    data, _ = read_dataset(SharedSettings(), file, unlabelled=["one", "two"], descriptions=given)
    assert data.task.counts[data.task.tree.column(("wifi",))] == 0
    SweepFolder(Folder.at(tmp_path / "sweep")).create(SweepSettings(), [], data, Progress())
    stored = SweepFolder.open(tmp_path / "sweep").data
    assert (stored.unlabelled, stored.descriptions) == (data.unlabelled, data.descriptions)
    fewer = toy.write_csv(file, [row for row in toy.rows() if row.labels != (("greeting",),)])
    later, _ = read_dataset(SharedSettings(), fewer, earlier=stored)
    assert (later.unlabelled, later.descriptions) == (data.unlabelled, {("wifi",): "?"})
