import gc
import json
import os
import shutil
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import threadpoolctl
import toy
import yaml
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests run side by side, and threads that spin while they wait would hold the other's core.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["TOKENIZERS_PARALLELISM"] = "false"
for forces_escape_codes in ("FORCE_COLOR", "TTY_COMPATIBLE"):
    os.environ.pop(forces_escape_codes, None)
# Importing torch makes millions of objects that live on, and the collector would keep walking them.
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SHARED = (
    "pair_sweep",
    "shared_ray",
    "benchmarked",
    "compared",
    "wide",
    "attention_model",
    "ensemble",
)
FURTHER_SWEEPS = {"benchmarked", "compared", "wide"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share something dear run in one process, so that it is made once."""
    for item in items:
        shared = [name for name in SHARED if name in item.fixturenames]
        if shared:
            item.add_marker(pytest.mark.xdist_group(shared[0]))
        if FURTHER_SWEEPS & set(shared):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # Each full collection would walk all that torch and transformers hold, for a second.
    gc.freeze()
    # Each of the two processes has one core.
    threadpoolctl.threadpool_limits(1)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Where taxotune notes which files it wrote."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    """With a store of the test's own. Loading a model pins the store for the whole process."""
    import mlflow.pyfunc

    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    yield mlflow
    mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """No test here cuts the power."""
    with patch("os.fsync"):
        yield


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    """The folders that hold the tests' families, and the documented example of one."""
    example, home = ROOT / "examples/own-family", tmp_path_factory.mktemp("plugins")
    # What `pip install` would write down, without the network that it needs for a build.
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (installed := home / "own-1.dist-info").mkdir()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (installed / "entry_points.txt").write_text("\n".join(lines))
    (installed / "METADATA").write_text("Name: own")
    return list(map(str, [home, example, ROOT / "tests/plugin"]))


@pytest.fixture(scope="session")
def shared_ray(plugins):
    """A sweep uses the Ray that its program has started, so the tests need start only one."""
    from taxotune.tuning.executors.ray_start import running_ray

    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as while_starting:
            while_starting.setenv("PYTHONPATH", os.pathsep.join(plugins), prepend=os.pathsep)
            stack.enter_context(running_ray(None, 2))
        yield


@pytest.fixture
def with_plugins(plugins, monkeypatch):
    from taxotune.classifiers.families import installed_families

    for folder in plugins:
        monkeypatch.syspath_prepend(folder)
    installed_families.cache_clear()
    yield
    installed_families.cache_clear()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return toy.save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def swept(tmp_path_factory, encoder, shared_ray):
    """One real sweep over the main families, moved away from its data afterwards."""
    home = tmp_path_factory.mktemp("swept")
    (work := home / "work").mkdir()
    shutil.copytree(encoder, home / "encoder")
    renamed = {"greeting": "=SUM(A1)", "billing": "<b>billing"}

    def awkward(rows):
        return [
            row._replace(labels=tuple((renamed.get(p[0], p[0]), *p[1:]) for p in row.labels))
            for row in rows
        ]

    for name, rows in [("train", toy.rows(240, noise=0.15)), ("test", toy.rows(60, seed=1))]:
        with open(work / f"{name}.jsonl", "w") as file:
            for row in awkward(rows):
                print(json.dumps({"text": row.text, "label": row.labels}), file=file)
    quick = {"learning_rate": {"low": "2e-3", "high": "4e-3"}, "epochs": {"low": 3, "high": 6}}
    sweep_file = {
        "data": "train.jsonl",
        "test": "test.jsonl",
        "encoder": "../encoder",
        "folds": 2,
        "trials": 5,
        "families": toy.MAIN_FAMILIES,
        # On one worker it repeats exactly, so the tests always meet the same trials and model.
        "cpus": 1,
        "path_separator": "",
        "loggers": ["tensorboard"],
        "space": {"bert": quick, "bert-attention": quick, "forest": {"trees": 10}},
    }
    (work / "sweep.yaml").write_text(yaml.safe_dump(sweep_file))
    with chdir(home):
        done = toy.call("sweep", "work/sweep.yaml", "--out", "work/run", "--trials", 36)
    shutil.move(work / "run", home / "moved")
    shutil.move(work / "test.jsonl", home)
    shutil.rmtree(work)
    return SimpleNamespace(folder=home / "moved", test=home / "test.jsonl", output=done)


@pytest.fixture(scope="session")
def attention_model(tmp_path_factory, encoder):
    import taxotune

    home = tmp_path_factory.mktemp("attention")
    params = {"encoder": encoder, "learning_rate": 3e-3, "epochs": 10, "max_length": 32}
    config = {"family": "bert-attention", "params": params, "folds": 2, "threads": 1}
    (home / "config.yaml").write_text(yaml.safe_dump(config))
    taxotune.train(
        home / "config.yaml", home / "model", data=toy.write_csv(home / "d.csv", toy.rows())
    )
    return home / "model"


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no test could start an event loop of its own."""
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (path := next(found, None)) and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=offline)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A real browser's tab. A script error fails the test, as does asking another host."""
    page, errors, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert errors == []
    assert all(url.endswith(".html") or url.startswith("http://127.0.0.1:") for url in urls)
