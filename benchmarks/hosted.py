"""Requests a second through the whole runner, against a loopback server that takes 200 ms a reply.

    python -m benchmarks.hosted

The rate is taken at the server, from the first request's arrival to the last reply, so it covers
encoding, sending, parsing and storing. The whole run's time adds loading, scoring and the report.
"""

import multiprocessing
import tempfile
import time

from agebias import run
from tests.stand_in_models import StandIn

DELAY = 0.2


def serve(pipe):
    """Runs in its own process, so that the server's work does not share the client's lock."""
    arrivals = []

    def reply(request):
        arrivals.append(request.time)
        return "The answer is C."

    with StandIn(reply, sees=True, delay=DELAY, record=False) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send((len(arrivals), max(arrivals) - min(arrivals) + DELAY))
            arrivals.clear()


def measure(pipe, model, concurrency, **options):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        run(model, out=out, concurrency=concurrency, controls=False, **options)
        whole = time.perf_counter() - start
    pipe.send(True)
    requests, seconds = pipe.recv()
    rate = requests / seconds
    print(
        f"{model}, concurrency {concurrency}: {requests} requests, {rate:.1f} a second, "
        f"{rate / (concurrency / DELAY):.0%} of ideal; whole run {whole:.1f} s"
    )


def main():
    pipe, servers_end = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(servers_end,), daemon=True)
    server.start()
    options = {"dataset": "sketches", "base_url": pipe.recv()}
    for model in ("openai:stand-in", "gemini:stand-in"):
        measure(pipe, model, 1, limit=12, orders=3, **options)
        measure(pipe, model, 32, orders=6, **options)
    pipe.send(False)
    server.join()


if __name__ == "__main__":
    main()
