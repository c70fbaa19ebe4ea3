"""The commands of docs/no-labels.md, as they stand there."""

import re
import shlex
import subprocess

import httpx
import in_process
import mock_teacher
import pandas as pd
import toy

from taxotune.labelling import similarity


def test_the_page_leads_from_categories_to_a_served_model(
    tmp_path, monkeypatch, pytestconfig, encoder
):
    page = (pytestconfig.rootpath / "docs/no-labels.md").read_text().replace("\\\n", "")
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    alone, first, taught, sweep, serve = (shlex.split(line)[1:] for line in lines)
    (tmp_path / "examples").symlink_to(pytestconfig.rootpath / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(similarity, "sentence_encoders", lambda _: [encoder])
    in_process.use(monkeypatch)
    rows = pd.read_csv("examples/pregnancy/train.csv")
    gold = dict(zip(rows["text"], rows["category"], strict=True))

    def fill_in(file):
        sheet = pd.read_csv(file)
        sheet.assign(label=sheet["text"].map(gold)).to_csv(file, index=False)

    assert "400 by model" in toy.call(*alone).stdout
    toy.call(*first)
    fill_in("first.csv")
    with mock_teacher.running() as teacher:
        teacher.behave = lambda _, text: gold[text]
        taught[taught.index("--teacher") + 1] = teacher.url
        assert "40 by person" in toy.call(*taught, "--labelled", "first.csv").stdout
        fill_in("labelled-check.csv")
        assert "On the 100 rows that people checked" in toy.call(*taught).stdout
    assert len(teacher.requests) == 60
    printed = toy.call(*sweep)
    assert "the 100 rows that people labelled" in printed.stdout + printed.stderr
    made = pd.read_csv("labelled.csv").dropna()
    with subprocess.Popen(toy.command(*serve), stdout=subprocess.PIPE, text=True) as server:
        try:
            url = httpx.URL(server.stdout.readline().split()[-1]).join("/predict")
            answer = httpx.post(url, json={"texts": list(made["text"])}).json()["predictions"]
        finally:
            server.kill()
    assert (made["label"] == [" > ".join(one["labels"][-1]) for one in answer]).mean() > 0.8
