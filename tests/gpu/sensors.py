"""Reads NVML, and sets nothing. Usage: sensors.py PCI_BUS_ID dram|energy INTERVAL_S

Prints "ready", samples until its input is closed, and then prints the samples as JSON.
"""

import json
import select
import sys
import time

import pynvml

EXIT_SKIPPED = 77
POWER_INSTANT_FIELD = 186


def dram_sampler(device):
    """Each sample is the share of peak bandwidth used since the one before."""
    if not pynvml.nvmlGpmQueryDeviceSupport(device).isSupportedDevice:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    request = pynvml.c_nvmlGpmMetricsGet_t()
    request.version = pynvml.NVML_GPM_METRICS_GET_VERSION
    request.numMetrics = 1
    request.metrics[0].metricId = pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL
    samples = [pynvml.nvmlGpmSampleAlloc(), pynvml.nvmlGpmSampleAlloc()]
    pynvml.nvmlGpmSampleGet(device, samples[1])

    def sample():
        samples.reverse()
        pynvml.nvmlGpmSampleGet(device, samples[1])
        request.sample1, request.sample2 = samples
        metric = pynvml.nvmlGpmMetricsGet(request).metrics[0]
        if metric.nvmlReturn:
            raise pynvml.NVMLError(metric.nvmlReturn)
        return {"utilization": metric.value / 100}

    return sample


def energy_sampler(device):
    def sample():
        begin_ns = time.monotonic_ns()
        joules = pynvml.nvmlDeviceGetTotalEnergyConsumption(device) / 1000
        return {"joules": joules, "call_ns": time.monotonic_ns() - begin_ns, "watts": watts()}

    def watts():
        try:
            field = pynvml.nvmlDeviceGetFieldValues(device, [POWER_INSTANT_FIELD])[0]
        except pynvml.NVMLError:
            return None
        return None if field.nvmlReturn else field.value.uiVal / 1000

    return sample


def main(pci_bus_id, kind, interval_s):
    """Energy is read at both ends too. A short window is no good for DRAM, so its last is left."""
    pynvml.nvmlInit()
    device = pynvml.nvmlDeviceGetHandleByPciBusId(pci_bus_id)
    sample = {"dram": dram_sampler, "energy": energy_sampler}[kind](device)
    samples = [{"ns": time.monotonic_ns()} | (sample() if kind == "energy" else {})]
    print("ready", flush=True)
    is_open = True
    while is_open:
        is_open = not select.select([sys.stdin], [], [], float(interval_s))[0]
        if is_open or kind == "energy":
            samples.append({"ns": time.monotonic_ns()} | sample())
    print(json.dumps(samples))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except pynvml.NVMLError as error:
        print(f"NVML: {error}", file=sys.stderr)
        absent = ("NOT_SUPPORTED", "NO_PERMISSION", "LIBRARY_NOT_FOUND", "FUNCTION_NOT_FOUND")
        is_absent = error.value in [getattr(pynvml, f"NVML_ERROR_{name}") for name in absent]
        sys.exit(EXIT_SKIPPED if is_absent else 1)
