"""One message, exit status 2, no Ray, and nothing written."""

import resource
import sys

import pytest
import toy

from taxotune.cli.main import run
from taxotune.storage.settings import parse_duration
from taxotune.tuning import sweep as sweeping

FILES = {
    "one.csv": "text,label\na,x\nb,x\n",
    "unique.csv": "text,label\na,x\nb,y\n",
    "levels.yaml": "data: one.csv\nlevels: a,b\n",
    "key.yaml": "data: d.csv\nbudgte: 5m\n",
    "param.yaml": "data: d.csv\nfamilies: svm\nspace: {svm: {balanse: 1}}\n",
    "space.yaml": "data: d.csv\nspace: {smv: {C: 1}}\n",
    "broken.yaml": "data: [d.csv\n",
    "newer.yaml": "format: 99\n",
    "empty.yaml": "trials: 3\n",
    "config.yaml": "family: svm\ndata: d.csv\nparams: {c: 1}\n",
    "twice.yaml": "data: d.csv\nmax-predict-time: 1s\nmax_predict_time: 2s\n",
    "inner.yaml": "data: d.csv\nspace:\n  svm: {C: 1}\n  svm: {C: 2}\n",
    "octal.yaml": "data: d.csv\nseed: 010\n",
    "clock.yaml": "data: d.csv\nbudget: 1:30\n",
    "date.yaml": "data: d.csv\nseed: 2024-13-45\n",
    "marks.csv": "text,label,why,none\n" + 'aa,x,"[[0, 1]]",\nbb,y,,\ncc,x,,\ndd,y,,\n',
    "marks.yaml": "family: svm\ndata: marks.csv\nrationale: why\n",
    "blank.csv": "label,description\ntech,\ngreeting, \n",
    "cycle.csv": "from,to\ntech,greeting\ngreeting,tech\n",
    "held/sweep.json": "{}",
    "full/notes.txt": "mine",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep nowhere.csv", "nowhere.csv"),
        ("sweep d.csv --label topic", "topic"),
        ("sweep d.csv --families svn", "Did you mean 'svm'"),
        ("sweep d.csv --encoder sentence-transformers/all-MiniML", "neither a folder nor a model"),
        ("sweep d.csv --encoder full", "no config.json"),
        ("sweep d.csv --metric f1", "Unknown metric"),
        ("sweep d.csv --metric level3.micro_f1", "it has 2"),
        ("sweep d.csv --budget soon", "like 90s"),
        ("sweep d.csv --budget 1h30", "like 90s"),
        ("sweep levels.yaml --label label", "one class only"),
        ("sweep d.csv --trials 0", "trials"),
        ("sweep d.csv --folds 3 --validation d.csv", "Give one"),
        ("sweep d.csv --test nowhere.csv", "nowhere.csv"),
        ("sweep one.csv", "one class only"),
        ("sweep unique.csv", "no row to validate on"),
        ("sweep key.yaml", "Did you mean 'budget'"),
        ("sweep param.yaml", "Did you mean 'balance'"),
        ("sweep space.yaml", "Did you mean 'svm'"),
        ("sweep broken.yaml", "line 1"),
        ("sweep newer.yaml", "newer taxotune"),
        ("sweep empty.yaml", "names no data"),
        ("sweep twice.yaml", "line 3: max_predict_time is given twice"),
        ("sweep inner.yaml", "line 4: svm is given twice"),
        ("sweep octal.yaml", "line 2: 010 is no decimal number"),
        ("sweep clock.yaml", "line 2: 1:30 is no decimal number"),
        ("sweep date.yaml", "line 2: 2024-13-45 cannot be read"),
        ("sweep marks.csv --rationale why --families svm", "Only bert-attention learns"),
        ("sweep marks.csv --rationale none", "'none' marks no span"),
        ("train marks.yaml", "Only bert-attention learns"),
        ("sweep d.csv --descriptions blank.csv", "line 2 and on: the column description is empty"),
        ("sweep d.csv --label-map cycle.csv", "has a cycle"),
        ("sweep d.csv --skip-empty-lists --keep-empty-lists", "only one of"),
        ("sweep d.csv --out held", "already holds a sweep"),
        ("sweep d.csv --out full", "not empty"),
        ("sweep d.csv --out d.csv", "not empty"),
        ("sweep d.csv --families svm --out d.csv/run", "d.csv/run"),
        ("train config.yaml", "Did you mean 'C'"),
        ("train config.yaml --out full", "not empty"),
        ("predict full d.csv --out p.csv", "no model folder"),
        ("predict full d.csv --out d.csv", "is the input file"),
        ("predict full d.csv --out p.xml", "must end in"),
    ],
)
def test_bad_input(arguments, message, tmp_path, monkeypatch, capsys):
    toy.write_csv(tmp_path / "d.csv", toy.rows(30))
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, out = contents(), [] if "--out" in arguments else ["--out", "new"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweeping, "running_ray", lambda *_: pytest.fail("Ray was started"))
    monkeypatch.setattr(sys, "argv", ["taxotune", *arguments.split(), *out])
    with pytest.raises(SystemExit) as stopped:
        run()
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2
    assert message in line
    assert contents() == before


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60)
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "content", ["a: " + "[" * 100_000, ALIASES, "#" * 2_000_000], ids=["deep", "aliases", "large"]
)
def test_a_sweep_file_past_the_limits_is_refused_under_a_cap(content, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    (tmp_path / "s.yaml").write_text(content)
    done = toy.run(
        "sweep",
        "s.yaml",
        "--out",
        "new",
        expect=2,
        cwd=tmp_path,
        preexec_fn=cap,
        env={"OMP_NUM_THREADS": "1"},
    )
    assert "over the limit" in done.stderr


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1h30m", 5400), ("2.5 min", 150), ("5ms", 0.005), (1e-5, 1e-5)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)
