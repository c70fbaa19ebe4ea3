from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus, read_inputs
from taxotune.experiment.dataset import read_dataset
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

UNTIDY = 'Tickets\n\ntext,label\none,a\n\n"two\nlines",b\nunlabelled,\n,\nlast,a\n'


def test_a_row_knows_its_record_and_its_line(tmp_path):
    file = tmp_path / "t.csv"
    file.write_text(UNTIDY)
    rows = read_corpus(file, DataOptions()).rows
    assert [(r.position, r.place) for r in rows] == [(1, "line 4"), (2, "line 6"), (5, "line 10")]
    predicted = read_inputs(file, DataOptions()).rows
    assert [predicted[row.position - 1].text for row in rows] == [row.text for row in rows]


def test_a_sweep_stores_which_file_each_row_is_from(tmp_path):
    training = tmp_path / "t.csv"
    training.write_text("text,label\none,a\n,a\ntwo,b\n")
    validation = tmp_path / "v.csv"
    validation.write_text("text,label\nthree,b\n")
    settings = SweepSettings()
    data, _ = read_dataset(settings, training, validation)
    SweepFolder(Folder.at(tmp_path / "s")).create(SweepSettings(), [], data, Progress())
    stored = SweepFolder.open(tmp_path / "s").data.rows
    assert [(row.position, row.in_validation_file) for row in stored] == [
        (1, False),
        (3, False),
        (1, True),
    ]
