"""Runs llama.cpp's programs, unmodified, and returns what they say of their own work.

`env` is the whole environment, as from support.host.simulated; `cuda` picks the build, 13 or 12;
`model` is a support.models.Model; `more` are further arguments for the program.
"""

import concurrent.futures
import contextlib
import http.client
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.host import CACHE
from support.models import FIRST_WORD

TIMEOUT_S = 120
STOP_S = 15


def command(program, model, *, cuda=13, flash_attention=True, layers=99):
    path = CACHE / f"llama-cuda{cuda}" / "bin" / program
    if not path.exists():
        pytest.skip("llama.cpp is not installed: run tools/fetch-llama")
    switch = ("0", "1") if program == "llama-bench" else ("off", "on")
    return [path, "-m", model.path, "-t", 1, "-ngl", layers, "-fa", switch[flash_attention]]


def start(program, model, env, arguments, *, graphs=True, stdout, stderr, **build):
    argv = [*command(program, model, **build), *arguments]
    env = env if graphs else env | {"GGML_CUDA_DISABLE_GRAPHS": "1"}
    return subprocess.Popen(list(map(str, argv)), env=env, stdout=stdout, stderr=stderr, text=True)


def run(program, model, env, arguments, **options):
    """Runs a program to its end and returns the JSON lines that it printed."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start(program, model, env, arguments, **pipes, **options) as process:
        try:
            out, err = process.communicate(timeout=TIMEOUT_S)
        finally:
            process.kill()
    assert process.returncode == 0, f"{program} exited with {process.returncode}:\n{err[-4000:]}"
    return [json.loads(line) for line in out.splitlines() if line.startswith("{")]


def bench(model, env, prompt, generate, *more, repetitions=1, warmup=False, **options):
    """A prompt test, then a generation test in a new context; a length of 0 leaves one out.

    The generation test is `generate` passes of one token. A warm-up is the whole prompt before
    the first test and one token before the second.
    """
    arguments = ["-p", prompt, "-n", generate, "-r", repetitions, "-o", "jsonl", *more]
    return run(
        "llama-bench", model, env, arguments + ([] if warmup else ["--no-warmup"]), **options
    )


def batched_bench(model, env, prompt, generate, batch, *more, **options):
    """A warm-up of 16 tokens, `batch` prompts, then `generate` passes of `batch` tokens."""
    context = batch * (prompt + generate + 256)
    arguments = ["-npp", prompt, "-ntg", generate, "-npl", batch, "-c", context, "-fit", "off"]
    arguments += ["--output-format", "jsonl", *more]
    return run("llama-batched-bench", model, env, arguments, **options)


class Server:
    def __init__(self, model, process, port, log):
        self.model = model
        self.process = process
        self.port = port
        self.log = log

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        return contextlib.closing(connection)

    def is_ready(self):
        with self.connect() as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200

    def prompt_token(self, position):
        return FIRST_WORD + 1 + position % (self.model.vocab - FIRST_WORD - 1)

    def complete(self, prompt, generate, on_token=lambda count: None):
        """One uncached request of exactly these lengths. Returns the server's `timings`."""
        request = {
            "prompt": [self.prompt_token(position) for position in range(prompt)],
            "n_predict": generate,
            "cache_prompt": False,
            "ignore_eos": True,
            "temperature": 0,
            "logit_bias": [[FIRST_WORD, 100]],
            "stream": True,
        }
        with self.connect() as connection:
            connection.request("POST", "/completion", json.dumps(request))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            events = (json.loads(line[6:]) for line in response if line.startswith(b"data: "))
            for event in events:
                if event["stop"]:
                    return event["timings"]
                on_token(event["tokens_predicted"])
        raise AssertionError("the server's answer has no end")

    def stop(self):
        """A signal just after an answer now and then hangs the server, outside any GPU call."""
        self.process.terminate()
        try:
            self.process.wait(STOP_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def passes(self):
        """Stops the server. Its own account of each pass: the prompt tokens and generated ones."""
        self.stop()
        text = self.log.read_text(errors="replace").partition("listening on")[2]
        in_prompt = {}
        for listing in text.split("added ubatch to split")[1:]:
            count = int(re.search(r"n_tokens += (\d+)", listing)[1])
            rows = re.findall(r"id = +(\d+) .*, pos = +(\d+),.* seq_id = (\S+)", listing)
            prompt_tokens = 0
            for token, position, sequence in rows[:count]:
                sequence = sequence.rstrip(".],")
                expected = int(token) == self.prompt_token(int(position))
                in_prompt[sequence] = expected and (position == "0" or in_prompt[sequence])
                prompt_tokens += in_prompt[sequence]
            yield prompt_tokens, count - prompt_tokens

    def sequential(self, requests):
        """Sends each (prompt, generate) when the one before has been answered."""
        return [self.complete(*request) for request in requests]

    def overlapping(self, requests):
        """Sends each (prompt, generate) when the one before has produced its first token.

        They overlap only if the server has slots for them and is not done by then.
        """
        with concurrent.futures.ThreadPoolExecutor(len(requests)) as pool:
            answers = []
            for request in requests:
                tokens = concurrent.futures.Future()

                def on_token(_, tokens=tokens):
                    if not tokens.done():
                        tokens.set_result(None)

                answers.append(pool.submit(self.complete, *request, on_token))
                concurrent.futures.wait([tokens, answers[-1]], return_when="FIRST_COMPLETED")
            return [answer.result() for answer in answers]


def wait_until_ready(model, process, log):
    deadline = time.monotonic() + TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        port = re.search(r"listening on http://127\.0\.0\.1:(\d+)", log.read_text(errors="replace"))
        if port and (running := Server(model, process, int(port[1]), log)).is_ready():
            return running
        time.sleep(0.02)
    raise AssertionError(f"llama-server did not start:\n{log.read_text(errors='replace')[-4000:]}")


@contextlib.contextmanager
def server(model, env, *more, slots=None, context=4096, warmup=True, listing=False, **options):
    """Yields a Server with `context` tokens a slot. Its warm-up is one pass of two tokens.

    Without `slots` it has its defaults: four slots that share a cache, which it saves to the host
    between requests. `listing` makes it print what Server.passes reads.
    """
    arguments = ["--host", "127.0.0.1", "--port", 0, "--no-webui", *more]
    arguments += ["-np", slots, "-c", slots * context] if slots else []
    if listing:
        arguments, env = [*arguments, "-v"], env | {"LLAMA_BATCH_DEBUG": "2"}
    arguments += [] if warmup else ["--no-warmup"]
    with (
        tempfile.NamedTemporaryFile() as log,
        start("llama-server", model, env, arguments, stdout=log, stderr=log, **options) as process,
    ):
        try:
            running = wait_until_ready(model, process, Path(log.name))
            yield running
            running.stop()
        finally:
            process.kill()
