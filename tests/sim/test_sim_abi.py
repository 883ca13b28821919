"""Holds the simulator's headers and exports against the vendors', where those are installed."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.headers import evaluate

INCLUDE = Path(__file__).parent / "include"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
HIP = Path("/usr/include/hip")

needs_cuda = pytest.mark.skipif(not (CUDA / "cuda.h").exists(), reason="no CUDA headers")

LAYOUTS = {
    "CUlaunchAttribute": "value",
    "CUlaunchConfig": "hStream numAttrs",
    "CUDA_MEMCPY2D": "srcPitch dstDevice Height",
    "CUDA_MEMCPY3D": "srcPitch dstDevice Depth",
    "CUDA_MEMCPY3D_PEER": "srcContext dstContext",
    "CUDA_KERNEL_NODE_PARAMS": "extra kern",
    "CUDA_MEMSET_NODE_PARAMS": "elementSize height",
    "CUmemAllocationProp": "location",
    "CUmemcpyAttributes": "flags",
    "cudaLaunchConfig_t": "stream numAttrs",
    "struct cudaDeviceProp": "totalGlobalMem major multiProcessorCount integrated pciBusID"
    " memoryBusWidth managedMemory cooperativeLaunch sharedMemPerBlockOptin",
    "struct cudaFuncAttributes": "ptxVersion maxDynamicSharedSizeBytes",
    "struct cudaKernelNodeParams": "extra",
    "struct cudaMemcpy3DParms": "dstPtr kind",
    "struct cudaMemcpy3DPeerParms": "dstDevice extent",
}


def exports(library):
    """Maps each name to its version, or to an empty string."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return dict(re.findall(r" T (\w+)@*(\S*)", listing))


@needs_cuda
def test_cuda_numbers_and_layouts(tmp_path):
    expressions = sorted(
        set(re.findall(r"\b(?:CU|CUDA_ERROR)_[A-Z0-9_]+\b", (INCLUDE / "cuda.h").read_text()))
    )
    for name, fields in LAYOUTS.items():
        expressions += [f"sizeof({name})", *(f"offsetof({name}, {f})" for f in fields.split())]
    headers = ["cuda.h", "cuda_runtime_api.h"]
    real = evaluate(tmp_path, headers, [*expressions, "CUDART_VERSION"], f"-I{CUDA}")
    version = f"-DCUDART_VERSION={real.pop('CUDART_VERSION')}"
    assert evaluate(tmp_path, headers, expressions, f"-I{INCLUDE}", version) == real


@needs_cuda
def test_driver_versions_and_argument_counts():
    text = (CUDA / "cudaTypedefs.h").read_text()
    real = dict(re.findall(r"\*PFN_(\w+_v\d+\w*)\)\((.*)\);", text))
    newest = int(re.search(r"#define CUDA_VERSION (\d+)", (CUDA / "cuda.h").read_text())[1])
    table = (INCLUDE / "sim/driver_calls.h").read_text().replace("SIM_NEW_NODE", ",,,")
    calls = re.findall(r"^SIM_\w+\((\w+), \w*, (\d+), (?:(_pt..), )?([^)]*)\)", table, re.M)
    assert len(calls) > 100
    for name, version, twin, parameters in calls:
        if int(version) <= newest:
            key = f"{name}_v{max(int(version), 7000)}{twin}" if twin else f"{name}_v{version}"
            assert real[key].count(",") == parameters.count(","), key


@pytest.mark.skipif(not HIP.exists(), reason="no HIP headers")
def test_hip_numbers_and_layouts(tmp_path):
    headers = ["hip/hip_runtime_api.h"]
    expressions = re.findall(r"hipDeviceAttribute\w+", (INCLUDE / headers[0]).read_text())
    expressions += ["offsetof(hipKernelNodeParams, kernelParams)", "sizeof(hipMemcpy3DParms)"]
    expressions += ["HIP_LAUNCH_PARAM_END", "hipEventDisableTiming", "hipErrorNotReady"]
    real = evaluate(tmp_path, headers, expressions, "-D__HIP_PLATFORM_AMD__")
    assert evaluate(tmp_path, headers, expressions, f"-I{INCLUDE}") == real


@pytest.mark.parametrize(
    ("library", "prefix", "symbol", "version"),
    [
        ("libcuda.so.1", "cu[A-Z]|sim_", "cuLaunchKernel", ""),
        ("libcudart.so.12", "_*cuda", "cudaGetDeviceProperties_v2", "libcudart.so.12"),
        ("libcublas.so.13", "cublas", "cublasGemmEx", "libcublas.so.13"),
        ("libamdhip64.so.5", "(__|_Z24)?hip|sim_", "hipGraphLaunch", "hip_4.3"),
        ("libamdhip64.so.7", "(__|_Z24)?hip|sim_", "hipKernelGetParamInfo", "hip_7.2"),
    ],
)
def test_each_library_exports_only_its_own_api(build, library, prefix, symbol, version):
    names = exports(build / "tests/sim" / library)
    assert [name for name in names if not re.match(prefix, name)] == []
    assert names[symbol] == version
