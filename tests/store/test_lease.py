import pickle
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from taxotune.errors import InputError, Note
from taxotune.storage import lease
from taxotune.storage.folder import Folder, StorageError
from taxotune.storage.lease import is_held, leased


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now, sleep=lambda _: None)
    monkeypatch.setattr(lease, "time", clock)
    return clock


@pytest.fixture
def folder(tmp_path, clock):
    return Folder.at(tmp_path)


def leave_lease(folder, **changes):
    with leased(folder):
        ours = folder.read_json("lease.json")
    folder.write_json("lease.json", ours | changes)


def test_a_live_process_here_keeps_its_lease_however_long_it_pauses(folder, clock):
    leave_lease(folder)
    clock.now += 3600
    with pytest.raises(InputError, match="being run by process"), leased(folder):
        pass


@pytest.mark.parametrize("changes", [{"pid": 2**22 + 1}, {"renewed": 1.0}])
def test_a_dead_process_here_holds_nothing_even_if_its_number_is_in_use(folder, changes):
    leave_lease(folder, **changes)
    assert not is_held(folder)


@pytest.mark.parametrize(
    "changes", [{"host": "other"}, {"namespace": "a container", "pid": 1}, {"namespace": None}]
)
def test_a_lease_from_elsewhere_holds_until_it_expires(folder, clock, changes):
    leave_lease(folder, **changes)
    clock.now += 29
    assert is_held(folder)
    clock.now += 2
    assert not is_held(folder)


def test_an_empty_lease_is_nobodys(folder):
    folder.write("lease.json", b"")
    with pytest.warns(Note, match="lease.json"), leased(folder):
        assert is_held(folder)


def test_a_paused_run_and_its_workers_wake_and_change_nothing(folder, clock, monkeypatch):
    with ExitStack() as paused:
        first = paused.enter_context(leased(folder))
        first.write("trials/1.json", b"first")
        in_a_worker = pickle.loads(pickle.dumps(first / "trials"))
        clock.now += 31
        monkeypatch.setattr(lease, "_namespace", lambda: "another machine")
        with leased(folder) as second:
            second.write("trials/1.json", b"second")
            for change in (
                lambda: first.write("trials/1.json", b"late"),
                lambda: in_a_worker.write("1.json", b"late"),
                lambda: in_a_worker.copy_to(first / "model", ["1.json"]),
                lambda: first.remove("trials"),
            ):
                with pytest.raises(StorageError, match="another took it over"):
                    change()
            paused.close()
            assert is_held(folder)
    assert folder.sizes() == {"trials/1.json": len(b"second")}


def test_renewal_keeps_a_lease_and_never_takes_it_back(folder, clock, monkeypatch):
    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 0.01)
    with leased(folder):
        clock.now += 10
        while (ours := folder.read_json("lease.json"))["renewed"] != clock.now:
            time.sleep(0.01)
        # From here on every write looks at the lease first.
        monkeypatch.setattr(lease, "_TRUSTED_SECONDS", 0)
        monkeypatch.setattr(lease, "_read", lambda *_: lease.Lease(**ours | {"token": "other"}))
        time.sleep(0.2)
        clock.now += 10
        time.sleep(0.1)
    assert folder.read_json("lease.json") == ours
