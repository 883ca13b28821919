"""Prints what the CUDA driver says of its first device, as JSON."""

import ctypes
import json
import sys

MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS = 36, 37


def describe(driver):
    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} returned {status}")

    def number(name, *arguments):
        value = ctypes.c_int()
        call(name, ctypes.byref(value), *arguments)
        return value.value

    def text(name):
        value = ctypes.create_string_buffer(256)
        call(name, value, len(value), device)
        return value.value.decode()

    call("cuInit", 0)
    device = number("cuDeviceGet", 0)
    clock_khz = number("cuDeviceGetAttribute", MEMORY_CLOCK_KHZ, device)
    bus_bits = number("cuDeviceGetAttribute", MEMORY_BUS_BITS, device)
    return {
        "name": text("cuDeviceGetName"),
        "pci_bus_id": text("cuDeviceGetPCIBusId"),
        "cuda_version": number("cuDriverGetVersion"),
        "memory_clock_khz": clock_khz,
        "memory_bus_bits": bus_bits,
        "peak_bytes_per_s": 2 * clock_khz * 1000 * bus_bits // 8,
    }


if __name__ == "__main__":
    print(json.dumps(describe(ctypes.CDLL("libcuda.so.1"))))
