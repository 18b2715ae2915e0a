"""Load `mlf serve` on the loopback address, with `auto` on nlupp-banking.

    python scripts/bench_serve.py [--short] [--models FIRST SECOND]

Each request holds one test text, and each client waits for its answer before it sends the next.
In the last run the model file is replaced half way. Every answer must be the line of
`mlf predict` under the model that it names; the exit status is 1 if one is not.
"""

import argparse
import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from bench_common import print_table

import mlf

DATA = "nlupp-banking"
MLF = [sys.executable, "-m", "mlf"]
MOST_SECONDS = 900  # of one run


def run_mlf(*arguments, **options):
    command = [*MLF, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def trained(folder):
    """Return two models that answer differently."""
    first, second = folder / "first.mlf", folder / "second.mlf"
    run_mlf("auto", f"{DATA}:train", "-o", first)
    run_mlf("refit", first, f"{DATA}:train", f"{DATA}:test", "-o", second)
    return first, second


def expected_lines(models, texts):
    """Return, by each model's digest, its line of `mlf predict` for each text."""
    rows = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    return {
        hashlib.sha256(model.read_bytes()).hexdigest(): [
            json.loads(line) for line in run_mlf("predict", model, "-", input=rows).splitlines()
        ]
        for model in models
    }


def request(text):
    body = json.dumps({"rows": [text]}).encode()
    head = "POST /tag HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def load(port, requests, expected, n_clients, n_requests, half_way):
    """Return each answer's seconds, and how many right answers each model gave."""
    numbers, seconds, right = iter(range(n_requests)), [], Counter()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            if half_way and number == n_requests // 2:
                half_way()
            at, start = number % len(requests), time.perf_counter()
            writer.write(requests[at])
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(head.lower().partition(b"content-length:")[2].split()[0])
            answer = json.loads(await reader.readexactly(length))
            seconds.append(time.perf_counter() - start)
            if (model := answer.get("model")) and answer["predictions"] == [expected[model][at]]:
                right[model] += 1
        writer.close()

    async with asyncio.timeout(MOST_SECONDS):
        await asyncio.gather(*(client() for _ in range(n_clients)))
    return seconds, right


def usage(process):
    """Return a process's CPU seconds and resident megabytes, where Linux tells them."""
    if not (path := Path(f"/proc/{process.pid}/stat")).exists():
        return np.nan, np.nan
    fields = path.read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(folder, models, counts):
    texts = mlf.read(f"{DATA}:test")[0]
    requests, expected = [*map(request, texts)], expected_lines(models, texts)
    served, new = (
        Path(shutil.copy(model, folder / name))
        for model, name in zip(models, ("served.mlf", "new.mlf"), strict=True)
    )
    runs = zip((1, 32, 32), counts, (None, None, lambda: new.replace(served)), strict=True)
    rows, is_sound = [], True
    command = [*MLF, "serve", served, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2])
            for n_clients, n_requests, swap in runs:
                before, start = usage(server)[0], time.perf_counter()
                seconds, right = asyncio.run(
                    load(port, requests, expected, n_clients, n_requests, swap)
                )
                rate, (after, memory) = n_requests / (time.perf_counter() - start), usage(server)
                n_lost = n_requests - right.total()
                is_sound &= n_lost == 0 and len(right) == (2 if swap else 1)
                times = [*np.percentile(seconds, [50, 99]), (after - before) / n_requests]
                row = [n_clients, f"{n_requests:,}", len(right), n_lost, f"{rate:,.0f}"]
                rows.append([*row, *(f"{1000 * t:.1f}" for t in times), f"{memory:.0f}"])
        finally:
            server.terminate()
    header = ["Clients", "Requests", "Models", "Lost or wrong", "Answers a second", "Median ms"]
    print_table([*header, "99% ms", "Server's CPU ms", "Server's MB"], rows)
    return is_sound


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--short", action="store_true", help="send a twentieth of the requests")
    parser.add_argument("--models", nargs=2, type=Path, help="two models; default: train them")
    given = parser.parse_args()
    counts = [n // 20 if given.short else n for n in (4000, 40_000, 100_000)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sys.exit(not measure(folder, given.models or trained(folder), counts))


if __name__ == "__main__":
    main()
