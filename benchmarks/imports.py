"""Time and peak memory of `import` on a 1 GB claude.ai export, with a terminal for its progress bar."""

import json
import os
import pty
import random
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from zipfile import ZIP_DEFLATED, ZipFile

from benchmarks.measuring import MB, peak_memory, throwaway
from tests.fixtures.exports import chat, encoded, message


def conversation(rng, prose):
    """Most are tens of kilobytes, a few are megabytes, and one in 500 has a 5 MB paste."""

    def text(size):
        start = rng.randrange(len(prose) - size)
        return prose[start : start + size]

    messages = []
    for turn in range(min(int(rng.paretovariate(1.3) * 3), 600)):
        blocks = [{"type": "thinking", "thinking": text(600)}]
        if turn % 2:
            blocks.append({"type": "tool_use", "name": "web_search", "input": {"query": text(60)}})
            blocks.append({"type": "tool_result", "content": [{"type": "text", "text": text(6000)}]})
        messages.append(message(f"h{turn}", "human", text(300)))
        messages.append(message(f"a{turn}", "assistant", *blocks, text(1800) + " ✅"))
    if rng.random() < 0.002:
        messages[0]["attachments"] = [{"file_name": "build.log", "extracted_content": text(5 << 20)}]
    return chat(str(uuid.UUID(int=rng.getrandbits(128))), *messages)


def write_export(path):
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 10))) for _ in range(20_000)]
    prose = " ".join(rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_500_000))
    size = count = 0
    with (
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as part,
        part.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while size < 1000 * MB:
            size += file.write((b"," if count else b"[") + encoded(conversation(rng, prose)))
            count += 1
        file.write(b"]")
    return count


def all_drawn(screen):
    drawn = b""
    with suppress(OSError):  # How a terminal reports that its other end has closed.
        while data := os.read(screen, 1 << 16):
            drawn += data
    os.close(screen)
    return drawn


def run(figures, instance, step, *arguments):
    screen, terminal = pty.openpty()
    started = time.monotonic()
    process = instance.spawn("import", "claude-ai", *arguments, "--json", stderr=terminal)
    os.close(terminal)
    with ThreadPoolExecutor() as pool:
        drawn = pool.submit(all_drawn, screen)
        # A child's `ru_maxrss` will not do: it starts at the benchmark's own peak.
        peak = peak_memory(process)
    figures.add(f"import, {step}", time.monotonic() - started, "s")
    figures.add(f"import, {step}, progress steps", len(set(re.findall(rb"\d+%", drawn.result()))))
    return json.load(process.stdout), peak


def measure(figures):
    with throwaway(TERM="xterm") as instance:
        export, peaks = instance.home / "conversations-000.zip", []
        count = write_export(export)
        instance.house.check()
        for step, counted, arguments in (
            ("dry run", "new", [export]),
            ("write", "new", [export, "--write", "--batch", "b"]),
            ("the same again", "already", [export]),
            ("undo", "removed", ["--undo", "b", "--write"]),
        ):
            report, peak = run(figures, instance, step, *arguments)
            assert report[counted] == count, report
            peaks.append(peak)
        figures.add("import, conversations", count)
        figures.add("import memory", max(peaks), "MB")
