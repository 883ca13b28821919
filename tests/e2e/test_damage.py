"""A damaged chunk costs that chunk alone, in the report too."""

import random
import struct

import pytest
from support import analyzer, truth

ENGINE = ("--layers", 2, "--hidden", 256, "--ffn", 512, "--prompt", 7, "--generate", 150)


def chunks_of(log):
    """The offset, size and record count of each."""
    at = 12
    while at < len(log):
        size, count = struct.unpack_from("<II", log, at + 8)
        yield at, 28 + size, count
        at += 28 + size


@pytest.mark.parametrize("options", [(), ("--graphs",)], ids=["eager", "graphs"])
def test_each_chunk_in_turn(build, tmp_path, options):
    truth.run_engine(build, tmp_path, *ENGINE, *options, logs=tmp_path / "logs", skip_waits=True)
    (path,) = (tmp_path / "logs").iterdir()
    whole, choice = path.read_bytes(), random.Random(1)
    total = analyzer.values(build, path)["records.total"]
    records = analyzer.document(build, "dump", path)["records"][1:]
    chunks = list(chunks_of(whole))
    assert len(chunks) > 5
    for at, size, count in chunks[:-1]:
        place = at + choice.randrange(40, size - 4)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        report = analyzer.report(build, path)
        counts = [report["metrics"][f"records.{name}"]["value"] for name in ("total", "lost")]
        assert counts == [total - count, count]
        assert any("damaged; 1 of" in note for note in report["notes"])
        lost, records = records[:count], records[count:]
        if any(r["type"] == "graph" or "node" in r.get("flags", ()) for r in lost):
            continue  # Every later step needs these.
        steps = [s for s in analyzer.steps(build, path) if s["phase"] == "decode"]
        assert {step["tokens"] for step in steps} == {1}
        assert 0 <= 149 - len(steps) <= 3 + 2 * 149 * count / total
