"""One contract, on a disk, on an S3 server and on a stand-in for Google Cloud Storage."""

import io
import math
import os
import signal
import threading
import time
from types import SimpleNamespace

import boto3
import pytest
import toy
from moto.server import ThreadedMotoServer
from pyarrow import fs

from taxotune.errors import Note
from taxotune.storage import bucket
from taxotune.storage.folder import Folder, StorageError
from taxotune.storage.lease import is_held, leased


class FakeGcs:
    """Follows Arrow's gcsfs.cc: no errno on its errors, and no folders but those with a marker.

    It also keeps the service's limit of one write a second to a name.
    """

    type_name = "gcs"

    def __init__(self):
        self.objects, self.written, self.now = {}, {}, 0.0

    def sleep(self, seconds):
        self.now += seconds

    def _get(self, path):
        if path not in self.objects:
            raise OSError("google::cloud::Status(NOT_FOUND)")
        return self.objects[path]

    def _put(self, path, content):
        if self.now - self.written.get(path, -1) < 1:
            raise OSError("google::cloud::Status(UNAVAILABLE): rateLimitExceeded")
        self.objects[path], self.written[path] = content, self.now

    def get_file_info(self, asked):
        if isinstance(asked, fs.FileSelector):
            start = f"{asked.base_dir}/"
            below = [path for path in self.objects if path.startswith(start)]
            listed = [p for p in below if asked.recursive or "/" not in p.removeprefix(start)]
            return [self.get_file_info(path) for path in listed]
        if asked in self.objects:
            return fs.FileInfo(asked, fs.FileType.File, size=len(self.objects[asked]))
        implied = any(path.startswith(f"{asked}/") for path in self.objects)
        return fs.FileInfo(asked, fs.FileType.Directory if implied else fs.FileType.NotFound)

    def open_input_stream(self, path, compression):
        return io.BytesIO(self._get(path))

    def open_output_stream(self, path, compression):
        put = self._put

        class Upload(io.BytesIO):
            def __exit__(self, *_):
                put(path, self.getvalue())

        return Upload()

    def copy_file(self, source, path):
        self._put(path, self._get(source))

    def delete_file(self, path):
        self._get(path)
        del self.objects[path]


@pytest.fixture(scope="module")
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_server, tmp_path, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    client = boto3.client("s3", endpoint_url=f"http://{s3_server}", region_name="us-east-1")
    client.create_bucket(Bucket="sweeps")
    options = f"endpoint_override={s3_server}&scheme=http&region=us-east-1"
    return Folder.at(f"s3://sweeps/{tmp_path.name}?{options}")


@pytest.fixture
def gcs(tmp_path, monkeypatch):
    fake, uri = FakeGcs(), f"gs://sweeps/{tmp_path.name}"
    arrow = vars(fs) | {
        "FileSystem": SimpleNamespace(from_uri=lambda uri: (fake, uri[5:].partition("?")[0]))
    }
    monkeypatch.setattr(bucket, "fs", SimpleNamespace(**arrow))
    monkeypatch.setattr(
        bucket, "time", SimpleNamespace(sleep=fake.sleep, monotonic=lambda: fake.now)
    )
    return Folder.at(uri)


@pytest.fixture
def disk(tmp_path):
    return Folder.at(tmp_path / "run")


@pytest.fixture(params=["disk", "s3", "gcs"])
def folder(request):
    return request.getfixturevalue(request.param)


def test_what_is_absent_is_empty_and_can_be_removed(folder):
    assert (folder.is_vacant(), folder.has("a"), folder.names()) == (True, False, [])
    assert folder.read_if_whole("a", bytes) is None
    with pytest.raises(FileNotFoundError):
        folder.read("a")
    folder.remove("checkpoints/1.zip")
    assert folder.is_vacant()


def test_files_are_written_replaced_listed_copied_and_removed(folder):
    folder.write_all({"a.gz": b"old", "m/svm-1/x": b"x", "m/svm-1/sub/y": b"", "m/svm-10/x": b"z"})
    folder.write("a.gz", io.BytesIO(b"newer"))
    assert (folder.read("a.gz"), folder.read("a.gz", most=3)) == (b"newer", b"new")
    assert (folder.names(), (folder / "m").names()) == (["a.gz", "m"], ["svm-1", "svm-10"])
    assert folder.has("m/svm-1") and not (folder / "a.gz").is_vacant()
    (folder / "m/svm-1").copy_to(folder / "copy", ["x", "sub/y"])
    (folder / "m").remove("svm-1")
    folder.remove("a.gz")
    assert folder.sizes() == {"copy/x": 1, "copy/sub/y": 0, "m/svm-10/x": 1}
    assert (folder / "m").names() == ["svm-10"]


def test_a_damaged_record_is_left_out_with_a_warning(folder):
    folder.write("n", b"")
    with pytest.warns(Note, match="n in .* is damaged"):
        assert folder.read_if_whole("n", int) is None


def test_a_lease_is_held_and_given_back(folder):
    with leased(folder) as held:
        held.write("a", b"a")
        assert is_held(folder)
    assert (is_held(folder), folder.names()) == (False, ["a"])


def test_on_s3_a_small_write_is_one_request_and_a_copy_may_take_minutes(s3, monkeypatch):
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Server

    requests, serve = [], Server.__call__

    def counted(self, environ, respond):
        requests.append(environ["REQUEST_METHOD"])
        return serve(self, environ, respond)

    monkeypatch.setattr(Server, "__call__", counted)
    s3.write("trials/1.json", b"{}")
    s3.remove("checkpoints/1.zip")
    assert requests == ["PUT", "GET"]
    options = bucket.open_bucket(s3.uri)[0].system.__reduce__()[1][0]
    assert options["request_timeout"] >= 120


class Outage:
    """The S3 server answers `status` until the clock, which only sleeping moves, reaches `end`."""

    def __init__(self, monkeypatch):
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Server

        self.now, self.end, self.status, serve = (
            0.0,
            0.0,
            "503 Service Unavailable",
            Server.__call__,
        )
        self.meanwhile = lambda: None

        def answer(server, environ, respond):
            if self.now >= self.end:
                return serve(server, environ, respond)
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            respond(self.status, [])
            return []

        monkeypatch.setattr(Server, "__call__", answer)
        monkeypatch.setattr(bucket, "time", self)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        # Each try takes its time too, and few are needed that way.
        self.now += 70 if seconds else 0
        if seconds and self.now >= self.end:
            self.meanwhile()


@pytest.mark.slow
def test_an_outage_is_waited_out_and_a_refusal_is_not(s3, monkeypatch):
    outage = Outage(monkeypatch)
    s3.write("a", b"old")
    outage.end = 120
    s3.write("a", b"new")
    assert (outage.now, s3.read("a")) == (140, b"new")
    outage.end, outage.status = math.inf, "403 Forbidden"
    with pytest.raises(StorageError, match="ACCESS_DENIED"):
        s3.write("a", b"newer")
    assert outage.now == 140
    outage.status = "500 Internal Server Error"
    with pytest.raises(StorageError):
        s3.write("a", b"newer")
    assert outage.now > 140 + 300


@pytest.mark.slow
def test_a_lease_that_is_lost_during_an_outage_forbids_the_write(s3, monkeypatch):
    outage = Outage(monkeypatch)
    monkeypatch.setattr("taxotune.storage.lease._TRUSTED_SECONDS", 0)
    with leased(s3) as held:
        outage.end = 60
        outage.meanwhile = lambda: s3.remove_file("lease.json")
        with pytest.raises(StorageError, match="no longer holds"):
            held.write("a", b"late")
    assert s3.is_vacant()


def test_ctrl_c_in_the_middle_of_an_upload_leaves_no_cut_object(s3):
    class Interrupting(io.BytesIO):
        def read(self, _):
            if self.tell() == 2:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.05)
            return super().read(2)

    # A shell starts its background jobs deaf to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            s3.write("a", Interrupting(b"whole"))
    finally:
        signal.signal(signal.SIGINT, before)
    toy.wait_for(lambda: s3.has("a"), 20)
    assert s3.read("a") == b"whole"


def test_on_disk_a_file_is_synced_before_it_takes_its_name(disk, monkeypatch):
    disk.write("a", b"old")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), disk.read("a"))))
    disk.write("a", b"newer")
    (file, while_syncing_file), (parent, while_syncing_parent) = synced
    assert (file.st_size, while_syncing_file) == (5, b"old")
    assert (parent.st_ino, while_syncing_parent) == (os.stat(disk.uri).st_ino, b"newer")


def test_on_disk_a_failed_write_keeps_the_old_file_and_leaves_nothing(disk, monkeypatch):
    def full(_):
        raise OSError(28, "")

    disk.write("a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        disk.write("a", b"new")
    assert (os.listdir(disk.uri), disk.read("a")) == (["a"], b"old")
