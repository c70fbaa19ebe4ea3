"""Latency, failures and memory of `taxotune serve` under clients that each send one text at a time.

Usage: python -m benchmarks.serving MODEL FILE [--clients 64] [--seconds 60]

It starts its own server on a free loopback port. The clients share the machine with it. As a peer,
the same model is called in this process, one text at a time.
"""

import argparse
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from itertools import cycle

import numpy as np
import psutil

import taxotune
from benchmarks.common import command
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_inputs


def client(port, texts, until):
    """The seconds of each request; NaN for one that failed."""
    connection, seconds = HTTPConnection("127.0.0.1", port, timeout=60), []
    for text in cycle(texts):
        if (started := time.monotonic()) > until:
            break
        try:
            connection.request("POST", "/predict", json.dumps({"texts": [text], "top_k": 3}))
            is_answered = b'"predictions"' in connection.getresponse().read()
        except (OSError, HTTPException):
            connection.close()
            is_answered = False
        seconds.append(time.monotonic() - started if is_answered else np.nan)
    return seconds


def load(server, port, texts, clients, seconds):
    until, memory, cpu = time.monotonic() + seconds, [], sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(clients) as pool:
        runs = [pool.submit(client, port, texts[i::clients], until) for i in range(clients)]
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(f"{server.memory_info().rss / 1e6:.0f}")
        taken = 1000 * np.concatenate([run.result() for run in runs])
    p50, p99 = np.nanpercentile(taken, [50, 99])
    each = 1000 * (sum(server.cpu_times()[:2]) - cpu) / len(taken)
    print(
        f"{clients} clients: {len(taken):,} requests, {np.isnan(taken).sum()} failed, "
        f"{len(taken) / seconds:,.0f} a second, p50 {p50:.1f} ms, p99 {p99:.1f} ms, "
        f"{each:.2f} CPU-ms each, MB over time: {', '.join(memory)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    texts = [row.text for row in read_inputs(given.file, DataOptions()).rows]
    serve = command("serve", given.model, "--port", 0)
    with psutil.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().rpartition(":")[2])
            load(server, port, texts, 1, given.seconds / 10)
            load(server, port, texts, given.clients, given.seconds)
        finally:
            server.terminate()
    model, sample = taxotune.load(given.model), texts[:200]
    model.predict(sample[:1])
    started = time.process_time()
    for text in sample:
        model.predict([text], top_k=3)
    print(f"In process: {1000 * (time.process_time() - started) / len(sample):.2f} CPU-ms each")


if __name__ == "__main__":
    main()
