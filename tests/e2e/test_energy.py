"""Energy figures against the simulator's timeline and its model of power."""

import os
import re
import subprocess
import time

import pytest
from support import analyzer, host, truth

IDLE_W, KERNEL_W, HEAVY_W, HEAVY_NS = 60, 250, 400, 20_000_000
POWER = {
    "IDLE_POWER_MW": IDLE_W * 1000,
    "POWER_MW": KERNEL_W * 1000,
    "HEAVY_POWER_MW": HEAVY_W * 1000,
    "HEAVY_KERNEL_NS": HEAVY_NS,
}
# A decode step takes 24.4 ms, and a prompt 33 ms.
MODEL = ("--layers", 2, "--bandwidth", 10, "--graphs")
TEN_SECONDS = ("--generate", 411)
PHASES = ("prefill", "decode", "mixed", "unknown", "warmup", "load", "between")
BOTH_VENDORS = pytest.mark.parametrize("api", ["cuda", "hip"])


class Run:
    def __init__(self, build, directory, *arguments, api="cuda", env=None, **settings):
        variables = {f"GPUTAP_SIM_{name}": value for name, value in (POWER | settings).items()}
        variables |= {"GPUTAP_POWERCAP": directory / "none"} | (env or {})
        self.directory, self.logs = directory, directory / "logs"
        self.devices = truth.run_engine(
            build, directory, *MODEL, *arguments, api=api, logs=self.logs, skip_waits=True,
            **variables,
        )  # fmt: skip
        self.report = analyzer.report(build, self.logs)
        self.metrics = self.report["metrics"]
        self.per_token = self.metrics["decode.energy_per_token"]

    def value(self, name):
        return self.metrics[name]["value"]

    def true_joules(self, wanted):
        joules = 0
        for device in self.devices:
            spans = [(kernel.start_ns, kernel.end_ns) for kernel in device.kernels]
            heavy = truth.Union((start, end) for start, end in spans if end - start >= HEAVY_NS)
            for step in filter(wanted, device.steps):
                joules += IDLE_W * step.time_ns + (KERNEL_W - IDLE_W) * step.compute_ns
                joules += (HEAVY_W - KERNEL_W) * heavy.within(step)
        return joules / 1e9

    def true_per_token(self, phase="decode"):
        tokens = sum(step.tokens for device in self.devices for step in device.phase(phase))
        return self.true_joules(lambda step: step.phase == phase) / tokens

    def counter_moved(self):
        """By the simulator's own note of the first and last moves that were read."""
        (path,) = self.directory.glob("timeline/*.energy")
        readings = {}
        for device, _, microjoules in map(str.split, path.read_text().splitlines()):
            readings.setdefault(device, []).append(int(microjoules))
        return sum(each[-1] - each[0] for each in readings.values()) / 1e6

    def assert_within_the_counter(self):
        phases = [self.metrics[f"{phase}.energy"] for phase in PHASES]
        least, most = (
            sum(each[bound] if each["value"] is None else each["value"] for each in phases)
            for bound in ("low", "high")
        )
        worked = self.value("gpu.energy") - self.value("gpu.idle_energy")
        assert least - 0.003 <= worked <= most + 0.003
        assert self.value("gpu.energy") == pytest.approx(self.counter_moved(), abs=0.003)
        assert self.metrics["decode.energy"]["high"] == pytest.approx(
            self.per_token["high"] * self.value("decode.tokens")
        )

    def assert_measured(self):
        assert (self.per_token["basis"], self.per_token["reason"]) == ("measured", "GPU only")
        assert self.per_token["value"] == pytest.approx(self.true_per_token(), rel=0.02)
        assert self.per_token["low"] <= self.true_per_token() <= self.per_token["high"]

    def assert_estimated(self, why, phase="decode", has_value=True):
        figure = self.metrics[f"{phase}.energy_per_token"]
        assert figure["basis"] == "estimated"
        assert why in figure["reason"]
        assert figure["low"] <= self.true_per_token(phase) <= figure["high"]
        if has_value:
            assert figure["low"] <= figure["value"] <= figure["high"]
        else:
            assert figure["value"] is None

    def assert_null(self, why):
        for name in ("decode.energy_per_token", "decode.energy", "gpu.energy", "gpu.idle_power"):
            assert self.value(name) is None
            assert why in self.metrics[name]["reason"]


@pytest.fixture
def run(build, tmp_path):
    return lambda *arguments, **options: Run(build, tmp_path, *arguments, **options)


@BOTH_VENDORS
def test_ten_seconds_of_decode_are_measured(run, api):
    done = run(*TEN_SECONDS, api=api, PID_OFFSET=7000)
    done.assert_measured()
    done.assert_within_the_counter()
    done.assert_estimated("too short", "prefill", has_value=False)
    assert done.value("decode.gpu_power") == pytest.approx(KERNEL_W, rel=0.02)
    assert done.value("gpu.power_limit") == 450
    assert (done.value("gpu.core_clock"), done.value("gpu.memory_clock")) == (2.5e9, 10.5e9)
    assert (done.value("gpu.temperature"), done.value("gpu.throttled")) == (60, 0)


def test_a_hungry_prompt_does_not_flatter_or_burden_decode(run):
    done = run(*TEN_SECONDS, "--fat-prefill-us", 6_000_000, "--batch", 4)
    done.assert_measured()
    done.assert_within_the_counter()
    prefill = done.metrics["prefill.energy_per_token"]
    assert prefill["basis"] == "measured"
    assert prefill["value"] == pytest.approx(done.true_per_token("prefill"), rel=0.02)
    assert done.value("prefill.gpu_power") == pytest.approx(HEAVY_W, rel=0.02)


def test_interleaved_phases_are_estimated(run):
    done = run("--requests", 80, "--generate", 7, "--fat-prefill-us", 60_000)
    done.assert_within_the_counter()
    for phase in ("prefill", "decode"):
        done.assert_estimated("interleaved", phase)
        # Dividing by time alone would be 15% and 17% out.
        assert done.value(f"{phase}.energy_per_token") == pytest.approx(
            done.true_per_token(phase), rel=0.05
        )


@pytest.mark.parametrize(
    ("tokens", "period_ms"), [(3, 100), (3, 2000), (8, 100), (60, 100), (600, 1000)]
)
def test_what_is_short_for_the_counter_is_estimated(run, tokens, period_ms):
    """Three tokens make 50 ms of decode, in which the counter may or may not move."""
    done = run("--generate", tokens, ENERGY_PERIOD_NS=period_ms * 10**6)
    done.assert_estimated("too short", has_value=tokens > 8)
    if tokens > 8:
        assert done.per_token["value"] == pytest.approx(done.true_per_token(), rel=0.1)
    if done.counter_moved():
        done.assert_within_the_counter()


def test_idle_power_is_apart_and_in_no_request(run):
    done = run("--requests", 2, "--generate", 450, "--pause-ms", 2600)
    done.assert_measured()
    done.assert_within_the_counter()
    idle = done.metrics["gpu.idle_power"]
    assert (idle["basis"], idle["value"]) == ("measured", pytest.approx(IDLE_W, rel=0.03))
    assert done.value("decode.gpu_energy_per_token_above_idle") == pytest.approx(
        done.true_per_token() * (1 - IDLE_W / KERNEL_W), rel=0.03
    )
    requests = done.report["requests"]
    assert [request["energy_basis"] for request in requests] == ["measured"] * 2
    for index, request in enumerate(requests):
        expected = done.true_joules(lambda step, index=index: step.request == index)
        assert request["energy"] == pytest.approx(expected, rel=0.02)
    assert done.value("requests.energy_per_request") == pytest.approx(
        sum(request["energy"] for request in requests) / 2
    )


@pytest.mark.parametrize(
    ("api", "settings", "why"),
    [
        ("cuda", {"TENANT_FROM_MS": 0}, "shared with another process"),
        ("hip", {"TENANT_FROM_MS": 0}, "shared with another process"),
        ("cuda", {"TENANT_FROM_MS": 4000, "TENANT_UNTIL_MS": 4400}, "shared with another process"),
        ("cuda", {"TENANT_FROM_MS": 0, "TENANT_HIDDEN": 1}, "no listed process"),
        ("cuda", {"DISPLAY_PERCENT": 5}, "shared with another process"),
        ("cuda", {"PROCESS_LIST": 0}, "cannot be listed"),
        ("hip", {"PROCESS_LIST": 0}, "cannot be listed"),
        ("cuda", {"PARTITION": 1}, "partition"),
        ("hip", {"PARTITION": 1}, "partition"),
    ],
)
def test_a_gpu_that_may_be_shared_is_estimated(run, api, settings, why):
    done = run(*TEN_SECONDS, api=api, **settings)
    done.assert_estimated(why)
    done.assert_within_the_counter()
    if api == "cuda":
        assert done.metrics["decode.dram_utilization"]["basis"] == "estimated"


def test_an_idle_display_server_is_no_tenant(run):
    run(*TEN_SECONDS, DISPLAY_PERCENT=0).assert_measured()


def test_a_tenant_for_under_a_hundredth_of_the_time_is_let_pass(run):
    run("--generate", 2000, TENANT_FROM_MS=9000, TENANT_UNTIL_MS=9200).assert_measured()


@pytest.mark.parametrize(("api", "at_ms"), [("cuda", 0), ("hip", 0), ("cuda", 7000)])
def test_a_frozen_counter_leaves_a_range_and_the_power(run, api, at_ms):
    done = run(*TEN_SECONDS, api=api, FREEZE_MS=at_ms)
    done.assert_estimated("frozen", has_value=False)
    assert done.value("gpu.energy") is done.value("gpu.idle_energy") is None
    assert done.value("decode.gpu_power") == pytest.approx(KERNEL_W, rel=0.05)


@BOTH_VENDORS
def test_power_readings_stand_in_where_there_is_no_counter(run, api):
    done = run(*TEN_SECONDS, api=api, ENERGY_COUNTER=0)
    done.assert_estimated("no energy counter")
    assert done.per_token["value"] == pytest.approx(done.true_per_token(), rel=0.05)
    assert done.metrics["gpu.energy"]["basis"] == "estimated"


@pytest.mark.parametrize(("api", "bits"), [("cuda", 64), ("cuda", 32), ("hip", 64), ("hip", 32)])
def test_a_counter_that_wraps_is_still_measured(run, api, bits):
    done = run(*TEN_SECONDS, api=api, WRAP_MS=4000, COUNTER_BITS=bits)
    done.assert_measured()
    done.assert_within_the_counter()


def test_a_reset_is_no_wrap(run):
    done = run("--generate", 1000, RESET_MS=4000)
    done.assert_measured()


@pytest.mark.parametrize("variable", ["GPUTAP_DELAY", "GPUTAP_DURATION"])
def test_time_that_was_not_recorded_is_not_idle(build, tmp_path, variable):
    settings = {f"GPUTAP_SIM_{name}": value for name, value in POWER.items()}
    settings |= {variable: "7s", "GPUTAP_CLOCK": "monotonic", **truth.UNMOVED_WEIGHTS}
    env = host.simulated(build, tmp_path, **settings)
    env["LD_PRELOAD"] = host.preload(build, build / "tests/sim/libsimclock.so")
    argv = [build / "tests/engine/engine-cuda", *MODEL, "--generate", 8000]
    subprocess.run(list(map(str, argv)), env=env, check=True, capture_output=True)
    values = analyzer.values(build, tmp_path)
    assert values["gpu.idle_power"] in (None, pytest.approx(IDLE_W, rel=0.1))
    assert values["gpu.idle_energy"] < 100
    assert values["decode.gpu_power"] == pytest.approx(KERNEL_W, rel=0.05)


def without(library, build, directory):
    directory.mkdir()
    for path in (build / "tests/sim").glob("lib*.so*"):
        if not path.name.startswith(library):
            (directory / path.name).symlink_to(path)
    return {"LD_LIBRARY_PATH": directory, "ROCM_PATH": directory}


@pytest.mark.parametrize(("api", "library"), [("cuda", "libnvidia-ml"), ("hip", "libamd_smi")])
def test_with_no_library_the_figure_is_null(build, tmp_path, run, api, library):
    if library in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout:
        pytest.skip(f"this machine has a real {library}")
    done = run("--generate", 8, api=api, env=without(library, build, tmp_path / "libraries"))
    done.assert_null(f"({library}.so")
    assert done.value("decode.tokens") == 7


@BOTH_VENDORS
def test_a_library_that_does_not_start(run, api):
    run("--generate", 8, api=api, SENSORS=0).assert_null("did not start")


def test_what_the_readings_missed_is_not_zero(build):
    """The log has a step of no duration, and a counter that never moved."""
    metrics = analyzer.metrics(
        build, host.ROOT / "tests/fixtures/findings/name-outside-the-locale.gputap"
    )
    assert (metrics["unknown.steps"]["value"], metrics["unknown.energy"]["value"]) == (1, None)
    assert "no duration" in metrics["unknown.energy"]["reason"]
    assert metrics["gpu.energy"]["value"] is None
    assert (metrics["mixed.steps"]["value"], metrics["mixed.energy"]["value"]) == (0, 0)


def test_sensors_can_be_switched_off(run):
    run("--generate", 8, env={"GPUTAP_SENSORS": "off"}).assert_null("no energy readings")


def test_each_gpu_is_found_by_its_address_and_counted_once(run):
    """NVML has the devices in another order, and the third does no work."""
    done = run(
        "--generate", 30, "--threads", 2, DEVICES=3, IDLE_POWER_MW=1000, HEAVY_POWER_MW=250000
    )
    assert done.value("gpu.power_limit") == 2 * 450
    assert done.value("gpu.energy") == pytest.approx(done.counter_moved(), abs=0.003)
    assert done.value("gpu.energy") > 1.5 * 0.7 * KERNEL_W


def test_ranks_add_their_joules_and_count_tokens_once(build, tmp_path):
    """Each card draws 250 W whatever runs."""
    arguments = (*MODEL[:-1], "--generate", 50, "--threads", 2, "--ranks")
    variables = {"GPUTAP_SIM_DEVICES": 2, "GPUTAP_POWERCAP": tmp_path}
    truth.run_engine(build, tmp_path, *arguments, logs=tmp_path / "logs", **variables)
    metrics = analyzer.metrics(build, tmp_path / "logs")
    per_token = metrics["decode.energy_per_token"]
    expected = 2 * KERNEL_W * metrics["decode.time"]["value"] / 49
    assert metrics["decode.tokens"]["value"] == 49
    assert per_token["low"] <= expected <= per_token["high"]
    assert per_token["value"] == pytest.approx(expected, rel=0.25)
    assert metrics["decode.energy"]["value"] <= metrics["gpu.energy"]["value"]


@BOTH_VENDORS
def test_throttling_shows_in_clocks_and_temperature(run, api):
    done = run(*TEN_SECONDS, api=api, THROTTLE_MS=5000)
    assert done.value("gpu.throttled") == pytest.approx(0.5, abs=0.04)
    assert done.value("gpu.throttled_by_heat") == done.value("gpu.throttled")
    assert done.value("gpu.throttled_by_power") == 0
    assert done.value("gpu.core_clock") == pytest.approx(2.5e9 * 0.85, rel=0.02)
    assert done.value("gpu.peak_temperature") == 85


@pytest.mark.parametrize("gpm", [1, 0])
def test_traffic_is_counted_in_windows_of_one_phase(run, gpm):
    arguments = ("--generate", 200, "--mask-kib", 65536, "--fat-prefill-us", 2_000_000)
    done = run(*arguments, GPM=gpm, DRAM_PERCENT=80)
    steps = done.devices[0].phase("decode")
    ns = sum(step.time_ns for step in steps)
    sent = sum(o.bytes for step in steps for o in step.operations if o.kind == "upload")
    assert done.value("decode.pcie_to_gpu") == pytest.approx(sent / ns * 1e9, rel=0.03)
    assert done.value("prefill.pcie_to_gpu") == 0
    dram = done.metrics["decode.dram_utilization"]
    if gpm:
        busy = sum(step.compute_ns for step in steps) / ns
        assert (dram["basis"], dram["value"]) == ("measured", pytest.approx(0.8 * busy, rel=0.01))
    else:
        assert dram["value"] is None


def test_the_power_level_leaves_traffic_counters_alone(run):
    done = run(*TEN_SECONDS, env={"GPUTAP_SENSORS": "power"})
    done.assert_measured()
    assert done.value("decode.dram_utilization") is done.value("decode.pcie_to_gpu") is None


def write_zone(root, zone, name, microjoules):
    folder = root / f"intel-rapl:{zone}"
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in {"name": name, "max_energy_range_uj": 10**9 - 1, "new": microjoules}.items():
        if not (folder / file).exists():
            (folder / file).write_text(f"{text}\n")
    (folder / "new").replace(folder / "energy_uj")


def await_cpu_counter(build, logs, microjoules):
    deadline = time.monotonic() + 60
    pattern = rf"^energy .* sensor=1 value={microjoules}$"
    while not re.search(pattern, analyzer.gputap(build, "dump", logs).stdout, re.M):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_cpu_adds_its_share_of_packages_and_memory(build, tmp_path):
    """One package wraps. The cores and the platform hold the packages' energy over again."""
    zones = {
        "0": ("package-0", 999_000_000, 9_000_000),
        "0:0": ("core", 0, 8_000_000),
        "0:1": ("dram", 5, 2_000_005),
        "1": ("psys", 0, 90_000_000),
        "2": ("package-1", 0, 3_000_000),
    }
    root, logs = tmp_path / "powercap", tmp_path / "logs"
    for zone, (name, before, _) in zones.items():
        write_zone(root, zone, name, before)
    env = host.simulated(build, logs, GPUTAP_POWERCAP=root, **truth.UNMOVED_WEIGHTS)
    argv = [build / "tests/engine/engine-cuda", *MODEL, "--generate", 10000]
    with subprocess.Popen(list(map(str, argv)), env=env) as engine:
        try:
            await_cpu_counter(build, logs, 999_000_005)
            for zone, (name, _, after) in zones.items():
                write_zone(root, zone, name, after)
            await_cpu_counter(build, logs, 999_000_005 + 15_000_000)
        finally:
            engine.kill()
    metrics = analyzer.metrics(build, logs)
    cpu, both = metrics["cpu.energy"], metrics["decode.energy_per_token"]
    assert 0 < cpu["low"] <= cpu["value"] <= 15 <= cpu["high"]
    assert (cpu["basis"], both["basis"]) == ("estimated", "estimated")
    assert "share of the CPU" in cpu["reason"]
    assert both["reason"].startswith("GPU, and a share of the CPU")
    parts = [metrics[f"decode.{part}_energy_per_token"]["high"] for part in ("gpu", "cpu")]
    assert both["high"] == pytest.approx(sum(parts))


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads any file")
def test_rapl_that_is_for_root_only_says_so(run, tmp_path):
    write_zone(tmp_path / "powercap", "0", "package-0", 1)
    (tmp_path / "powercap/intel-rapl:0/energy_uj").chmod(0)
    done = run("--generate", 8, env={"GPUTAP_POWERCAP": tmp_path / "powercap"})
    assert "root only" in done.metrics["cpu.energy"]["reason"]


def test_processes_of_one_run_on_one_gpu_divide_its_energy(build, tmp_path):
    """The card draws 250 W whatever runs, and lists a second process: the other of the two."""
    logs = tmp_path / "logs"
    settings = {"GPUTAP_SIM_TENANT_FROM_MS": 0, "GPUTAP_SIM_TENANT_POWER_MW": 0}
    settings |= {"GPUTAP_RUN": "one", "GPUTAP_POWERCAP": tmp_path, **truth.UNMOVED_WEIGHTS}
    argv = list(map(str, [build / "tests/engine/engine-cuda", *MODEL, "--generate", 80]))
    began = time.monotonic()
    engines = [subprocess.Popen(argv, env=host.simulated(build, logs, **settings)) for _ in "ab"]
    assert [engine.wait() for engine in engines] == [0, 0]
    most_joules = KERNEL_W * (time.monotonic() - began + 0.1)
    metrics = analyzer.metrics(build, logs)
    total = metrics["gpu.energy"]["value"]
    assert metrics["decode.tokens"]["value"] == 2 * 79
    assert total % 25 == pytest.approx(0, abs=1e-6) or total % 25 == pytest.approx(25)
    assert 0.9 * KERNEL_W * 79 * 0.0244 < metrics["decode.energy"]["value"] <= total <= most_joules
    if total < KERNEL_W * 2.8:  # else one ran alone for so long that the other was a stranger
        assert "shared" not in metrics["decode.energy"]["reason"]
