"""The server: its routes in process, and its life as a command on a loopback port."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
import toy
from fastapi.testclient import TestClient
from typer.main import get_command

import taxotune
from taxotune.cli import main
from taxotune.datasets.rows import Row
from taxotune.inference.attribution import Amount
from taxotune.inference.options import PREDICT_OPTIONS
from taxotune.inference.predict import explanations
from taxotune.inference.predictor import Predictor
from taxotune.inference.serving import app, messages
from taxotune.inference.serving.micro_batches import Batcher
from taxotune.storage.folder import Folder

RIDGE = Path(__file__).parents[1] / "store/format-1/sweep/model"
TEXTS = ["my refund please", "a crash and a bug", "hello"]


def app_of(model):
    return app.app_for(Predictor.load(Folder.at(model)))


@pytest.fixture(scope="module")
def client():
    with TestClient(app_of(RIDGE)) as client:
        yield client


@pytest.fixture
def served():
    command = toy.command("serve", RIDGE, "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


def test_answers_are_those_of_predict_and_explain_and_as_openapi_says(client):
    answer = client.post("/predict", json={"texts": TEXTS}).json()
    assert answer == {"predictions": taxotune.predict(RIDGE, TEXTS)}
    explained = client.post("/explain", json={"texts": TEXTS}).json()
    assert explained == {"explanations": taxotune.explain(RIDGE, TEXTS)}
    ranked = client.post("/predict", json={"texts": TEXTS, "top_k": 2}).json()
    best, second = ranked["predictions"][0]["top"]
    assert best == {"label": ["billing", "refund"], "score": answer["predictions"][0]["scores"][1]}
    assert second["score"] < best["score"]
    assert messages.Predictions(**ranked).model_dump(exclude_unset=True) == ranked
    assert messages.Explanations(**explained).model_dump() == explained
    routes = client.get("/openapi.json").json()["paths"]
    assert set(routes) == {"/predict", "/explain", "/health", "/model"}
    assert ["billing", "refund"] in client.get("/model").json()["labels"]
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}


def test_half_an_emoji_and_a_missing_content_type_are_no_errors(client):
    answer = client.post("/explain", content=rb'{"texts": ["refund \ud83d"]}')
    assert answer.json()["explanations"][0]["text"] == "refund ?"


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("predict", b'{"texts": ["a"', 400, "not JSON"),
        ("predict", b"\xff\xfe\xfd", 400, "not JSON"),
        ("predict", b"[" * 100_000, 400, "not JSON"),
        ("predict", ["a"], 422, "no JSON object"),
        ("predict", {"texts": "a"}, 422, "texts: Input should be a valid list"),
        ("predict", {"texts": ["a", None]}, 422, "texts[1]"),
        ("predict", {"texts": ["a"], "topk": 2}, 422, "topk"),
        ("predict", {"texts": ["a"], "top_k": 0}, 422, "top_k"),
        ("predict", {"texts": ["a"], "precision": 95}, 422, "precision"),
        ("predict", {"texts": ["a"], "metadata": [{"x": 1}]}, 422, "without metadata"),
        ("predict", {"texts": ["a"] * 1001}, 413, "limit of 1,000"),
        ("predict", {"texts": ["a" * 2_000_000]}, 413, "2,000,000 bytes"),
        ("predict", {"texts": ["a" * 1_000_001]}, 413, "1,000,001 characters"),
        ("explain", {"texts": ["a"] * 33}, 413, "limit of 32"),
        ("explain", {"texts": ["a", "a" * 10_001]}, 413, "texts[1] has 10,001 characters"),
        ("predict", {"texts": ["a"], "x" * 1_000_000: 1}, 422, "Extra inputs"),
        ("explain", {"texts": ["a"], "method": "x" * 1_000_000}, 422, "Choose from"),
        ("explain", {"texts": ["a"], "method": "attention"}, 422, "occlusion"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_request_is_told_what_is_wrong(client, route, body, status, words):
    answer = client.post(f"/{route}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status
    assert words in answer.json()["detail"]
    assert len(answer.content) < 1000


def test_metadata_reaches_the_model(tmp_path):
    lines = [f"same words {i},{'ab'[i % 2]},{['Ann', 'Bo'][i % 2]}\n" for i in range(40)]
    (tmp_path / "d.csv").write_text("text,label,author\n" + "".join(lines))
    (tmp_path / "c.yaml").write_text("{family: ridge, data: d.csv, metadata: author}")
    taxotune.train(tmp_path / "c.yaml", tmp_path / "model")
    client = TestClient(app_of(tmp_path / "model"))

    def ask(metadata):
        return client.post("/predict", json={"texts": ["same"] * 2, "metadata": metadata}).json()

    rows = ask([{"author": "Ann"}, {"Author": ["Bo"]}])["predictions"]
    assert [row["labels"] for row in rows] == [[["a"]], [["b"]]]
    assert "Did you mean 'author'" in ask([{"autor": "Ann"}, {}])["detail"]
    assert "1 items for 2 texts" in ask([{}])["detail"]


def test_waiting_requests_share_a_call_and_a_faulty_one_fails_alone():
    calls = []

    def work(rows, settings, _):
        calls.append("".join(row.text for row in rows))
        return [{"answer": settings / int(row.text)} for row in rows]

    async def ask(*requests):
        batcher = Batcher(work, most_waiting=9, most_rows=3)
        waiting = [batcher.answer(list(map(Row, texts)), settings) for texts, settings in requests]
        return await asyncio.gather(*waiting, return_exceptions=True)

    answers = asyncio.run(ask(("12", 8), ("4", 4), ("8", 8), ("2", 8)))
    assert calls == ["128", "4", "2"]
    assert [[record["answer"] for record in own] for own in answers] == [[8, 4], [1], [1], [4]]
    faulty, sound = asyncio.run(ask(("0", 8), ("2", 8)))
    assert isinstance(faulty, ZeroDivisionError)
    assert sound == [{"answer": 4}]


def test_a_short_request_passes_a_long_one_whose_work_ends_when_its_client_leaves():
    started, ended, calls = threading.Event(), threading.Event(), []

    def work(rows, _, checkpoint):
        calls.append(rows[0].text[0])
        if len(rows[0].text) > 1:
            started.set()
            try:
                toy.wait_for(checkpoint)
            finally:
                ended.set()
        return ["done"]

    async def ask():
        batcher = Batcher(work, most_waiting=9, most_rows=1)
        long = [asyncio.create_task(batcher.answer([Row(x * 9000)], None)) for x in "ab"]
        await asyncio.to_thread(started.wait, 60)
        assert await batcher.answer([Row("c")], None) == ["done"]
        assert not ended.is_set()
        for request in long:
            request.cancel()
        assert await asyncio.to_thread(ended.wait, 20)

    asyncio.run(ask())
    assert calls == ["a", "c"]


def test_a_long_explanation_goes_in_steps_and_holds_up_no_other():
    predictor = Predictor.load(Folder.at(RIDGE))
    meanwhile = []

    def explain(text, *checkpoint):
        return explanations(predictor, [Row(text)], "occlusion", Amount(), *checkpoint)

    def checkpoint():
        other = threading.Thread(target=lambda: meanwhile.append(explain("refund")), daemon=True)
        other.start()
        other.join(20)
        assert not other.is_alive()

    assert explain("refund my card " * 100, checkpoint) == explain("refund my card " * 100)
    assert len(meanwhile) > 10


STUCK = """
import time
from taxotune.cli.main import run
from taxotune.inference.serving import app

def stuck(predictor, rows, method, amount, checkpoint):
    print("started", flush=True)
    try:
        while True:
            time.sleep(0.01)
            rows[0].text == "one long step" or checkpoint()
    finally:
        print("dropped", flush=True)

app.explanations = stuck
run()
"""


@pytest.mark.slow
def test_work_is_dropped_with_its_client_and_does_not_hold_up_sigterm():
    command = [sys.executable, "-c", STUCK, "serve", RIDGE, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = httpx.URL(process.stdout.readline().split()[-1]).port
            leaving, staying = (HTTPConnection("127.0.0.1", port) for _ in range(2))
            leaving.request("POST", "/explain", '{"texts": ["a"]}')
            assert process.stdout.readline() == "started\n"
            leaving.close()
            assert process.stdout.readline() == "dropped\n"
            staying.request("POST", "/explain", '{"texts": ["one long step"]}')
            assert process.stdout.readline() == "started\n"
            process.send_signal(signal.SIGTERM)
            assert staying.getresponse().status == 503
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_full_queue_gives_503_while_health_answers(monkeypatch):
    gate = threading.Event()
    monkeypatch.setattr(messages, "MOST_WAITING", 2)
    monkeypatch.setattr(app, "explanations", lambda *_: gate.wait(60) and [{}])

    async def crowd():
        transport = httpx.ASGITransport(app_of(RIDGE))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            posts = [client.post("/explain", json={"texts": ["a"]}) for _ in range(5)]
            answers = asyncio.as_completed(posts)
            first = await next(answers)
            others = [
                await client.get("/health"),
                await client.post("/predict", json={"texts": []}),
            ]
            gate.set()
            return first, others, [(await answer).status_code for answer in answers]

    first, others, rest = asyncio.run(crowd())
    assert (first.status_code, first.headers["Retry-After"]) == (503, "1")
    assert [answer.status_code for answer in others] == [200, 200]
    assert rest.count(200) in (2, 3)


def test_sigterm_lets_an_open_request_finish(served):
    process, url = served
    assert url.startswith("http://127.0.0.1:")
    address, body = ("127.0.0.1", httpx.URL(url).port), b'{"texts": ["my refund"]}'
    assert (
        httpx.get(f"{url}/model", headers={"Host": "other.example"}, trust_env=False).status_code
        == 400
    )
    with pytest.raises(taxotune.InputError, match=f"--port {address[1]}"):
        taxotune.serve(RIDGE, port=address[1])

    assert httpx.head(f"{url}/health", trust_env=False).status_code == 200
    large = HTTPConnection(*address)
    large.request("POST", "/predict", b" " * 20_000_000, {"Connection": "close"})
    assert large.getresponse().status == 413

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    with socket.create_connection(address) as open_request:
        head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        open_request.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in open_request.recv(1000)
        process.send_signal(signal.SIGTERM)
        toy.wait_for(is_closed)
        open_request.sendall(body)
        answer = open_request.makefile().read()
    assert "200 OK" in answer
    assert '["billing","refund"]' in answer
    assert process.wait(60) == 0


def test_each_declared_option_of_predict_is_a_flag_and_a_field_of_the_request(client):
    route = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    request = route["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert list(request) == ["texts", "metadata", *PREDICT_OPTIONS]
    flags = {flag.name for flag in get_command(main.app).commands["predict"].params}
    assert flags > set(PREDICT_OPTIONS)
