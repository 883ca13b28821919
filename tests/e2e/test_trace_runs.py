"""Which traces of a directory make one run."""

from support import analyzer, tracers
from support.importing import events_file, records, work, work_of
from support.tracers import run_of


def test_a_directory_of_ranks_is_one_run_and_two_captures_are_not(build, tmp_path):
    for capture, start in enumerate((10**12, 2 * 10**12)):
        for rank in range(2):
            run = run_of(steps=3 + capture, start=start + rank, pid=rank + 1, device=rank)
            info = {"rank": rank, "world_size": 2}
            tracers.write_kineto(tmp_path / f"{9 - capture}.{rank}.json", run, distributedInfo=info)
    tracers.write_kineto(tmp_path / "frontend.json", tracers.Run([], []))
    (tmp_path / "config.json").write_text("{}")
    headers = records(build, tmp_path, types={"header"})
    assert [(h["rank"], h["rank_count"]) for h in headers] == [(0, 2), (1, 2)]
    report = analyzer.report(build, tmp_path)
    assert report["metrics"]["gpu.kernels"]["value"] == 2 * 4 * 7
    assert "newest run of 2" in report["notes"][0]


def test_ranks_that_sglang_merged_are_apart_and_count_once(build, tmp_path):
    runs = [run_of(start=10**12 - rank, pid=rank + 1, device=rank) for rank in range(2)]
    events = [
        event | {"pid": f"[TP{rank:02}] {event['pid']}"}
        for rank, run in enumerate(runs)
        for event in tracers.kineto_events(run)
    ]
    assert work(build, events_file(tmp_path, *events)) == work_of(runs[0]) + work_of(runs[1])
    assert [h["pid"] for h in records(build, tmp_path, types={"header"})] == [1, 2]
    for rank, run in enumerate(runs):
        tracers.write_kineto(tmp_path / f"1-TP-{rank}.trace.json", run)
    report = analyzer.report(build, tmp_path)
    assert (report["metrics"]["gpu.kernels"]["value"], report["notes"]) == (2 * 3 * 7, [])


def test_ranks_with_no_collective_add_up_and_say_so(build, tmp_path):
    for rank in range(2):
        run = run_of(steps=6, pid=rank + 1, device=rank)
        info = {"rank": rank, "world_size": 2}
        tracers.write_kineto(tmp_path / f"{rank}.json", run, distributedInfo=info)
    (note,) = analyzer.report(build, tmp_path)["notes"]
    assert "no collective ties" in note


def test_without_ranks_processes_that_overlap_are_one_run(build, tmp_path):
    for pid, start in ((1, 10**12), (2, 2 * 10**12), (3, 2 * 10**12 + 9)):
        tracers.write_nsys_sqlite(tmp_path / f"{pid}.sqlite", run_of(start=start, pid=pid))
    assert [h["pid"] for h in records(build, tmp_path, types={"header"})] == [2, 3]
