"""Running a batch of cheap trials with no word to the sweep's own process in between."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from taxotune.trainables.jobs import Job, JobResult


def batch_report(job: Job, reports: Callable[[Job], Iterator[JobResult]]) -> JobResult:
    """Trials that do not get their turn in the time planned leave no trace."""
    ended, to_beat, stop = list[JobResult](), job.to_beat, time.monotonic() + job.estimate
    for trial in job.trials:
        report = _last(reports(replace(trial, to_beat=to_beat)), job.bars)
        if report.status == "interrupted":
            return replace(report, batch=tuple(ended))
        ended.append(report)
        if report.status == "complete":
            to_beat = max(to_beat, report.curve[-1])
        if report.status == "failed" or time.monotonic() >= stop:
            break
    return JobResult(status="complete", batch=tuple(ended))


def _last(reports: Iterator[JobResult], bars: tuple[float, ...]) -> JobResult:
    for bar in bars:
        report = next(reports)
        if report.status != "running" or report.curve[-1] < bar:
            return report
    return next(report for report in reports if report.status != "running")
