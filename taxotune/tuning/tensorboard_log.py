"""A sweep in TensorBoard: a run for each trial, written as its rungs are reached."""

import tempfile

from taxotune.storage.folder import Folder
from taxotune.storage.records import Trial


class TensorBoardLog:
    def __init__(self, logs: Folder) -> None:
        self._logs = logs
        self._rungs_written: dict[int, int] = {}

    def trial_reported(self, trial: Trial) -> None:
        """Each call adds a file, since a bucket cannot append to one."""
        from tensorboardX import SummaryWriter
        from tensorboardX.summary import hparams

        written = self._rungs_written.get(trial.trial, 0)
        has_ended = trial.status in ("complete", "pruned")
        if len(trial.curve) == written and not has_ended:
            return
        with tempfile.TemporaryDirectory(prefix="taxotune-") as scratch:
            suffix = f".{len(trial.curve)}-{trial.status}"
            with SummaryWriter(scratch, filename_suffix=suffix) as writer:
                for rung, score in enumerate(trial.curve[written:], start=written + 1):
                    writer.add_scalar("score", score, rung)
                if has_ended:
                    shown = {name: one for name, one in trial.params.items() if one is not None}
                    for summary in hparams(
                        {"family": trial.family} | shown, {"score": trial.score}
                    ):
                        writer.file_writer.add_summary(summary)
            files = Folder.at(scratch)
            run = self._logs / f"{trial.family}-trial-{trial.trial}"
            run.write_all({name: files.read(name) for name in files.sizes()})
        self._rungs_written[trial.trial] = len(trial.curve)
