"""Reading sensors leaves the host as it was, and uses the libraries as they are declared."""

import ctypes
import importlib.metadata
import re
import signal
import subprocess
import time

import pytest
from shim_support import NO_LEAK_CHECK, R
from support import analyzer, headers, host

SENSORS = host.ROOT / "interpose/sensors"
SIMULATOR = host.ROOT / "tests/sim"
WORK = "device 0 kernel 0 9 sync 0"


def counter_values(runner):
    dump = analyzer.gputap(runner.build, "dump", runner.out).stdout
    return set(re.findall(r"^energy .* sensor=2 .*value=(\d+)", dump, re.M))


@pytest.mark.parametrize("program", ["sensor-host", "sensor-host-hip"])
@pytest.mark.parametrize("scene", ["share", "shut-down-twice", "fork"])
def test_an_engine_may_use_the_library_itself(runner, program, scene):
    """A child that inherited the library's lock would hang. Readings go on after the scene."""
    env = runner.environment(GPUTAP_SIM_SENSOR_CALL_NS=5_000_000 if scene == "fork" else 0)
    argv = [runner.build / "tests/shim" / program, scene]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", "60", *argv], env=env | NO_LEAK_CHECK, **pipes) as engine:
        if scene != "fork":
            assert engine.stdout.readline() == "0 failures\n"
        assert engine.stdout.readline() == "done\n"
        before = counter_values(runner)
        while len(counter_values(runner) - before) < 2:
            assert engine.poll() is None
            time.sleep(0.1)
    assert engine.returncode == 0


def test_a_library_that_hangs_holds_up_no_call_no_fork_and_no_exit(runner, api):
    script = f"{WORK} sleep_ms 50 fork 1 end {WORK}"
    hour = {"GPUTAP_SIM_SENSOR_CALL_NS": 10**12, **NO_LEAK_CHECK}
    log = runner.play(api, script, **hour)
    assert len(log.of(R.RECORD_LAUNCH)) == 2 and log.records[-1].type == R.RECORD_END


@pytest.mark.parametrize("ending", ["", "fork 1 end"])
def test_an_exit_and_a_fork_wait_for_nvml_to_start(runner, ending):
    """The simulator's aborts if its exit handlers run before then."""
    script = f"{WORK} sleep_ms 50 {ending}"
    runner.play("cuda", script, GPUTAP_SIM_SENSOR_START_NS=800_000_000, **NO_LEAK_CHECK)


@pytest.fixture
def rapl(tmp_path):
    zone = tmp_path / "powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    (zone / "name").write_text("package-0\n")
    (zone / "energy_uj").write_text("5\n")
    return {"GPUTAP_POWERCAP": zone.parent}


@pytest.mark.parametrize("variables", [{}, {"GPUTAP_DURATION": "10ms"}])
def test_a_process_ends_with_its_last_thread_though_sensors_are_read(runner, api, rapl, variables):
    script = f"{WORK} sleep_ms 150 end_main_thread"
    log = runner.play(api, script, **rapl, **variables, **NO_LEAK_CHECK)
    assert log.records[-1].type == R.RECORD_END


def test_readings_survive_a_kill(runner, api):
    runner.play(api, f"{WORK} sleep_ms 700 kill", status=-signal.SIGKILL)
    assert counter_values(runner)


def test_a_bad_level_is_named_and_the_default_used(runner):
    runner.play(
        "cuda", f"{WORK} sleep_ms 200", GPUTAP_SENSORS="yes", stderr="gputap: GPUTAP_SE.*\n"
    )
    assert counter_values(runner)


def package_file(package, name):
    try:
        return next(f.locate() for f in importlib.metadata.files(package) if f.name == name)
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"no {package}")


def evaluate(tmp_path, header, expressions):
    values = headers.evaluate(tmp_path, [header], expressions)
    return [values[expression] for expression in expressions]


def arities(header, pattern):
    text = re.sub(r"/\*.*?\*/|\\\n", "", header.read_text(), flags=re.S)
    text = text.replace("NVML_PROCESS_LIST)", ",,)")
    return {name: parameters.count(",") + 1 for name, parameters in re.findall(pattern, text)}


NVML_NUMBERS = {
    "NVML_UNINITIALIZED": "NVML_ERROR_UNINITIALIZED",
    "NVML_NOT_FOUND": "NVML_ERROR_NOT_FOUND",
    "NVML_TOO_SMALL": "NVML_ERROR_INSUFFICIENT_SIZE",
    "NVML_CORE_CLOCK": "NVML_CLOCK_SM",
    "NVML_MEMORY_CLOCK": "NVML_CLOCK_MEM",
    "NVML_DIE_TEMPERATURE": "NVML_TEMPERATURE_GPU",
    "NVML_MIG_ON": "NVML_DEVICE_MIG_ENABLE",
    "NVML_VIRTUAL_GUEST": "NVML_GPU_VIRTUALIZATION_MODE_VGPU",
    "NVML_VIRTUAL_HOST": "NVML_GPU_VIRTUALIZATION_MODE_HOST_VGPU",
    "NVML_FIELD_POWER": "NVML_FI_DEV_POWER_INSTANT",
    "NVML_FIELD_PCIE_FROM_GPU": "NVML_FI_DEV_PCIE_COUNT_TX_BYTES",
    "NVML_FIELD_PCIE_TO_GPU": "NVML_FI_DEV_PCIE_COUNT_RX_BYTES",
    "NVML_TYPE_32_BITS": "NVML_VALUE_TYPE_UNSIGNED_INT",
    "NVML_GPM_VERSION": "NVML_GPM_METRICS_GET_VERSION & NVML_GPM_SUPPORT_VERSION",
    "NVML_GPM_DRAM_PERCENT": "NVML_GPM_METRIC_DRAM_BW_UTIL",
    "NVML_GPM_FROM_GPU_MIB_S": "NVML_GPM_METRIC_PCIE_TX_PER_SEC",
    "NVML_GPM_TO_GPU_MIB_S": "NVML_GPM_METRIC_PCIE_RX_PER_SEC",
    "NVML_SLOWED_BY_POWER": "nvmlClocksEventReasonSwPowerCap"
    " | nvmlClocksThrottleReasonHwPowerBrakeSlowdown",
    "NVML_SLOWED_BY_HEAT": "nvmlClocksEventReasonSwThermalSlowdown"
    " | nvmlClocksThrottleReasonHwThermalSlowdown",
    "NVML_SLOWED_BY_HARDWARE": "nvmlClocksThrottleReasonHwSlowdown",
    "NVML_MEMORY_VERSION": "nvmlMemory_v2",
}
NVML_LAYOUTS = {
    ("nvml_field", "nvmlFieldValue_t"): "id:fieldId type:valueType status:nvmlReturn value:value",
    ("nvml_process", "nvmlProcessInfo_t"): "pid:pid bytes:usedGpuMemory",
    ("nvml_usage", "nvmlProcessUtilizationSample_t"): "pid:pid core_percent:smUtil"
    " encoder_percent:encUtil decoder_percent:decUtil",
    ("nvml_memory", "nvmlMemory_v2_t"): "version:version used:used",
    ("nvml_gpm_support", "nvmlGpmSupport_t"): "is_supported:isSupportedDevice",
    ("nvml_gpm_metric", "nvmlGpmMetric_t"): "id:metricId status:nvmlReturn value:value",
    ("nvml_gpm_request", "nvmlGpmMetricsGet_t"): "count:numMetrics earlier:sample1 later:sample2"
    " metrics:metrics",
}


@pytest.mark.once
def test_nvml_is_used_and_simulated_as_nvidia_declares_it(tmp_path):
    real = package_file("nvidia-nvml-dev", "nvml.h")
    numbers, layouts = dict(NVML_NUMBERS), {}
    for (own, theirs), members in NVML_LAYOUTS.items():
        for a, b in (member.split(":") for member in members.split()):
            layouts[f"offsetof(struct {own}, {a})"] = f"offsetof({theirs}, {b})"
        if own != "nvml_gpm_request":
            layouts[f"sizeof(struct {own})"] = f"sizeof({theirs})"
    numbers |= layouts
    room = evaluate(tmp_path, SENSORS / "nvml-abi.h", ["sizeof(struct nvml_gpm_request)"])
    assert room >= evaluate(tmp_path, real, ["sizeof(nvmlGpmMetricsGet_t)"])
    assert evaluate(tmp_path, SENSORS / "nvml-abi.h", numbers) == evaluate(
        tmp_path, real, numbers.values()
    )
    simulated = SIMULATOR / "include/nvml.h"
    names = [*re.findall(r"(\w+) = ", simulated.read_text()), *layouts.values()]
    assert evaluate(tmp_path, simulated, names) == evaluate(tmp_path, real, names)

    declared = arities(real, r"DECLDIR\s*\*?\s*(nvml\w+)\(([^)]*)\)")
    used = arities(SENSORS / "nvml-abi.h", r"X\(\w+, (\w+), ([^)]*)\)")
    assert len(used) > 20 and used.items() <= declared.items()
    assert arities(simulated, r"nvmlReturn_t (\w+)\(([^)]*)\)").items() <= declared.items()


def amd_structures(bindings, *names):
    """The bindings are made from AMD's header, and cannot be imported without its library."""
    known = {"ctypes": ctypes}
    for name in names:
        fields = re.search(rf"^struct_{name}._fields_ = (\[.*?^\])", bindings, re.S | re.M)[1]
        members = {"_pack_": 1, "_fields_": eval(fields, known)}
        known[name] = known[f"struct_{name}"] = type(name, (ctypes.Structure,), members)
    return known


@pytest.mark.once
def test_amd_smi_is_used_and_simulated_as_amd_declares_it(tmp_path):
    bindings = package_file("amdsmi", "amdsmi_wrapper.py").read_text()
    values = {name: int(n) for name, n in re.findall(r"^(AMDSMI_\w+) = (\d+)$", bindings, re.M)}
    known = amd_structures(
        bindings, "amd_metrics_table_header_t", "amdsmi_gpu_xcp_metrics_t",
        "amdsmi_gpu_metrics_t", "amdsmi_power_cap_info_t",
    )  # fmt: skip
    metrics, cap = known["amdsmi_gpu_metrics_t"], known["amdsmi_power_cap_info_t"]
    own, simulated = SENSORS / "amd-smi-abi.h", SIMULATOR / "sensors/amd-smi.h"

    expected = {
        f"offsetof(union amd_metrics, {name})": getattr(metrics, name).offset
        for name in re.findall(r"AMD_AT\(\d+, \w+, (\w+)\)", own.read_text())
    } | {
        "AMD_TOO_SMALL": values["AMDSMI_STATUS_OUT_OF_RESOURCES"],
        "AMD_INIT_GPUS": values["AMDSMI_INIT_AMD_GPUS"],
        "AMD_VIRTUAL_GUEST": values["AMDSMI_VIRTUALIZATION_MODE_GUEST"],
        "offsetof(struct amd_power_cap, power_cap)": cap.power_cap.offset,
        f"sizeof(struct amd_power_cap) >= {ctypes.sizeof(cap)}": 1,
        f"sizeof(union amd_metrics) >= {ctypes.sizeof(metrics)}": 1,
    }
    assert len(expected) > 12 and evaluate(tmp_path, own, expected) == list(expected.values())

    expected = {
        name: values[name] for name in re.findall(r"(AMDSMI_\w+) = ", simulated.read_text())
    }
    expected["sizeof(amdsmi_gpu_metrics_t)"] = ctypes.sizeof(metrics)
    for name in re.findall(r"\b(?:temperature|current)_\w+|\w+_acc\b", simulated.read_text()):
        expected[f"offsetof(amdsmi_gpu_metrics_t, {name})"] = getattr(metrics, name).offset
    assert evaluate(tmp_path, simulated, expected) == list(expected.values())

    declared = {
        name: types.count(",") + 1
        for name, types in re.findall(r"^(\w+)\.argtypes = \[(.*)\]", bindings, re.M)
    }
    used = arities(own, r"X\(\w+, (\w+), ([^)]*)\)")
    assert len(used) > 8 and used.items() <= declared.items()
