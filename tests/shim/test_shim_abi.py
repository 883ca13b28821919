"""The hook tables and abi.h, held against the vendors' headers by a C++ compiler."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from shim_support import CUDA_HOME, HERE, INCLUDE, rows

HIP_INCLUDE = next((p for p in map(Path, ["/opt/rocm/include", "/usr/include"])
                    if (p / "hip/hip_runtime_api.h").exists()), None)  # fmt: skip

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
needs_cuda = pytest.mark.skipif(
    not (CUDA_HOME / "include/cudaTypedefs.h").exists(), reason=f"no CUDA headers in {CUDA_HOME}"
)
needs_hip = pytest.mark.skipif(not HIP_INCLUDE, reason="no HIP headers")

DRIVER = """
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>
"""
RUNTIME = "#include <cuda_runtime_api.h>\n"
# Read as C, the header has no overloads.
HIP = """
#include <stdbool.h>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#define __HIP_PLATFORM_AMD__
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <hip/hip_runtime_api.h>
#pragma pop_macro("__cplusplus")
"""

# "ours=theirs" for numbers; "our_struct=TheirStruct member=member ..." for layouts, with a
# trailing "!" on the names if the sizes must agree too.
DRIVER_NUMBERS = """
STATUS_INVALID_VALUE=CUDA_ERROR_INVALID_VALUE STATUS_NOT_READY=CUDA_ERROR_NOT_READY
STATUS_NOT_SUPPORTED=CUDA_ERROR_NOT_SUPPORTED CUDA_STATUS_NOT_INITIALIZED=CUDA_ERROR_NOT_INITIALIZED
STREAM_FLAG_NON_BLOCKING=CU_STREAM_NON_BLOCKING CAPTURE_MODE_RELAXED=CU_STREAM_CAPTURE_MODE_RELAXED
EVENT_FLAG_NO_TIMING=CU_EVENT_DISABLE_TIMING
STATUS_CONTEXT_DESTROYED=CUDA_ERROR_CONTEXT_IS_DESTROYED
CUDA_LAUNCH_OVERLAP=CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
LOOKUP_FLAG_PER_THREAD=CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
EXTRA_BUFFER_POINTER=CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT CUDA_EXTRA_END=CU_LAUNCH_PARAM_END_AS_INT
EXTRA_BUFFER_SIZE=CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT OPERAND_POINTER=CU_MEMCPY_OPERAND_TYPE_POINTER
MEMORY_TYPE_HOST=CU_MEMORYTYPE_HOST MEMORY_TYPE_DEVICE=CU_MEMORYTYPE_DEVICE
MEMORY_TYPE_ARRAY=CU_MEMORYTYPE_ARRAY MEMORY_TYPE_UNIFIED=CU_MEMORYTYPE_UNIFIED
NODE_TYPE_KERNEL=CU_GRAPH_NODE_TYPE_KERNEL NODE_TYPE_MEMCPY=CU_GRAPH_NODE_TYPE_MEMCPY
NODE_TYPE_MEMSET=CU_GRAPH_NODE_TYPE_MEMSET NODE_TYPE_HOST=CU_GRAPH_NODE_TYPE_HOST
NODE_TYPE_GRAPH=CU_GRAPH_NODE_TYPE_GRAPH NODE_TYPE_WAIT_EVENT=CU_GRAPH_NODE_TYPE_WAIT_EVENT
NODE_TYPE_SEMAPHORE_WAIT=CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT
NODE_TYPE_BATCH_MEM_OP=CU_GRAPH_NODE_TYPE_BATCH_MEM_OP
CUDA_ATTRIBUTE_PROCESSORS=CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
CUDA_ATTRIBUTE_PCI_BUS=CU_DEVICE_ATTRIBUTE_PCI_BUS_ID
CUDA_ATTRIBUTE_PCI_DEVICE=CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID
CUDA_ATTRIBUTE_PCI_DOMAIN=CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID
CUDA_ATTRIBUTE_MEMORY_CLOCK=CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
CUDA_ATTRIBUTE_MEMORY_BUS=CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH
CUDA_POINTER_MEMORY_TYPE=CU_POINTER_ATTRIBUTE_MEMORY_TYPE
CUDA_EDGE_DATA_BYTES=sizeof(CUgraphEdgeData) sizeof(ipc_handle)=sizeof(CUipcMemHandle)
"""
GRID = "grid.x=gridDimX grid.z=gridDimZ block.x=blockDimX block.z=blockDimZ"
END_2D = "{0}.x_bytes={1}XInBytes {0}.y={1}Y {0}.type={1}MemoryType {0}.host={1}Host"
END_2D += " {0}.device={1}Device {0}.pitch={1}Pitch"
END_3D = END_2D + " {0}.z={1}Z {0}.height={1}Height"
COPY_2D = f"{END_2D.format('from', 'src')} {END_2D.format('to', 'dst')}"
COPY_2D += " width_bytes=WidthInBytes height=Height"
ENDS_3D = f"{END_3D.format('from', 'src')} {END_3D.format('to', 'dst')}"
EXTENT_3D = "extent.x=WidthInBytes extent.y=Height extent.z=Depth"
PITCHED = "from_position=srcPos to_position=dstPos from.pointer=srcPtr.ptr from.pitch=srcPtr.pitch"
PITCHED += " from.height=srcPtr.ysize to=dstPtr extent=extent kind=kind"
MEMSET = "to=dst element_bytes=elementSize width=width height=height"
DRIVER_LAYOUTS = [
    f"handle_config=CUlaunchConfig! {GRID} shared_bytes=sharedMemBytes stream=hStream"
    " attributes=attrs attribute_count=numAttrs",
    "launch_attribute=CUlaunchAttribute! id=id"
    " value.number=value.programmaticStreamSerializationAllowed",
    f"device_launch=CUDA_LAUNCH_PARAMS! function=function {GRID} shared_bytes=sharedMemBytes"
    " stream=hStream arguments=kernelParams",
    f"cuda_kernel_node=CUDA_KERNEL_NODE_PARAMS_v2! function=func {GRID} extra=extra kernel=kern"
    " shared_bytes=sharedMemBytes arguments=kernelParams",
    f"copy_2d=CUDA_MEMCPY2D! {COPY_2D}",
    f"cuda_copy_3d=CUDA_MEMCPY3D! {ENDS_3D} {EXTENT_3D}",
    f"cuda_copy_3d=CUDA_MEMCPY3D_PEER! {ENDS_3D} {EXTENT_3D}",
    "batched_copy_3d=CUDA_MEMCPY3D_BATCH_OP! from.type=src.type from.pointer=src.op.ptr.ptr"
    " to=dst extent=extent",
    f"memset_node=CUDA_MEMSET_NODE_PARAMS! {MEMSET}",
    "cuda_node=CUgraphNodeParams type=type kernel=kernel memcpy.copy=memcpy.copyParams"
    " memset.height=memset.height graph=graph.graph",
]
SHARED_NUMBERS = """
KIND_HOST_TO_HOST={0}MemcpyHostToHost KIND_HOST_TO_DEVICE={0}MemcpyHostToDevice
KIND_DEVICE_TO_HOST={0}MemcpyDeviceToHost KIND_DEVICE_TO_DEVICE={0}MemcpyDeviceToDevice
STATUS_NOT_READY={0}ErrorNotReady STATUS_INVALID_VALUE={0}ErrorInvalidValue
STATUS_CAPTURE_INVALIDATED={0}ErrorStreamCaptureInvalidated
STATUS_CAPTURE_UNJOINED={0}ErrorStreamCaptureUnjoined STREAM_FLAG_NON_BLOCKING={0}StreamNonBlocking
EVENT_FLAG_NO_TIMING={0}EventDisableTiming
CAPTURE_MODE_RELAXED={0}StreamCaptureModeRelaxed
"""
RUNTIME_LAYOUTS = [
    f"copy_3d=cudaMemcpy3DParms! {PITCHED}",
    "symbol_config=cudaLaunchConfig_t grid=gridDim block=blockDim shared_bytes=dynamicSmemBytes"
    " stream=stream",
    "cuda_peer_copy_3d=cudaMemcpy3DPeerParms! from.position=srcPos from.pitched=srcPtr"
    " from.device=srcDevice to.position=dstPos to.pitched=dstPtr to.device=dstDevice extent=extent",
    "batched_copy_3d=cudaMemcpy3DBatchOp! from.pointer=src.op.ptr.ptr to=dst extent=extent",
]
HIP_NUMBERS = """
HIP_STATUS_NO_DEVICE=hipErrorNoDevice HIP_ATTRIBUTE_MEMORY_BUS=hipDeviceAttributeMemoryBusWidth
HIP_ATTRIBUTE_MEMORY_CLOCK=hipDeviceAttributeMemoryClockRate
HIP_ATTRIBUTE_PROCESSORS=hipDeviceAttributeMultiprocessorCount
NODE_TYPE_KERNEL+(HIP_VERSION<HIP_5_3)=hipGraphNodeTypeKernel
NODE_TYPE_EVENT_RECORD+(HIP_VERSION<HIP_5_3)=hipGraphNodeTypeEventRecord
MEMORY_TYPE_DEVICE-(HIP_VERSION<HIP_6_0)=hipMemoryTypeDevice
"""
HIP_LAUNCH = "function=func grid=gridDim block=blockDim"


def hip_layouts(major):
    memset = "since_7" if major >= 7 else "before_7"
    return [
        f"copy_3d=hipMemcpy3DParms! {PITCHED}",
        f"copy_2d=hip_Memcpy2D! {COPY_2D}",
        f"hip_{min(major, 6)}_copy_3d=HIP_MEMCPY3D! {ENDS_3D} width_bytes=WidthInBytes depth=Depth",
        f"hip_device_launch=hipLaunchParams! {HIP_LAUNCH} arguments=args shared_bytes=sharedMem"
        " stream=stream",
        f"hip_kernel_node=hipKernelNodeParams! {HIP_LAUNCH} extra=extra arguments=kernelParams"
        " shared_bytes=sharedMemBytes",
        "hip_memset_node=hipMemsetParams " + " ".join(f"{memset}.{m}" for m in MEMSET.split()),
    ]


def number_checks(text):
    return [f"SAME_NUMBER({pair.replace('=', ', ')});" for pair in text.split()]


def layout_checks(layouts):
    for layout in layouts:
        names, *members = layout.split()
        ours, theirs = names.rstrip("!").split("=")
        if names.endswith("!"):
            yield f"SAME_SIZE({ours}, {theirs});"
        for member in members:
            our_member, their_member = member.split("=")
            yield f"SAME_MEMBER({ours}, {our_member}, {theirs}, {their_member});"


def signature_check(row, their_type):
    test = "passed_within" if row.widest else "passed_alike"
    ours = row.parameters.replace("struct dim3", "gputap_dim3")
    return f'static_assert({test}((int (*)({ours}))0, ({their_type})0), "{row.symbol}");'


def compile_cpp(include, source, *options):
    command = ["c++", "-std=c++17", "-w", f"-I{INCLUDE}", f"-I{HERE}", f"-I{include}", *options]
    done = subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check(include, prelude, *checks):
    lines = [line for group in checks for line in group]
    compile_cpp(include, "\n".join([prelude, '#include "abi-check.hpp"', *lines]), "-fsyntax-only")


def declared_signatures(include, prelude, api):
    """Checks for the rows that this version of the headers declares, under the symbol or, as the
    headers name per-thread forms by macro, under its base name."""
    declared = set(re.findall(r"(\w+)\s*\(", compile_cpp(include, prelude, "-E", "-P")))
    for row in rows(api):
        name = row.symbol if row.symbol in declared else row.query
        if name in declared:
            yield row, name


def cuda_version():
    header = (CUDA_HOME / "include/cuda.h").read_text()
    return int(re.search(r"#define CUDA_VERSION (\d+)", header)[1])


@needs_cuda
def test_driver_table_matches_cuda_h():
    if cuda_version() < 13000:
        pytest.skip("the table needs the headers of CUDA 13 or later")
    checks = []
    for row in rows("driver"):
        twin = row.symbol[-5:] if row.per_thread else ""
        version = max(row.version, 7000) if twin else row.version
        checks.append(signature_check(row, f"PFN_{row.query}_v{version}{twin}"))
        checks.append(signature_check(row, f"decltype(&{row.symbol})") if not twin else "")
    check(CUDA_HOME / "include", DRIVER, checks, number_checks(DRIVER_NUMBERS),
          layout_checks(DRIVER_LAYOUTS))  # fmt: skip


@needs_cuda
def test_driver_table_has_every_form_of_its_names_and_every_launch_and_copy():
    typedefs = (CUDA_HOME / "include/cudaTypedefs.h").read_text()
    table = rows("driver")
    names = {row.query for row in table}
    ours = {(r.query, max(r.version, 7000) if r.per_thread else r.version, r.per_thread)
            for r in table}  # fmt: skip
    theirs = {
        (name, int(version), bool(twin))
        for name, version, twin in re.findall(r"\*PFN_(\w+?)_v(\d+)(_pt..)?\)", typedefs)
        if name in names or re.match("cu(Launch|GraphLaunch|Memcpy|Memset)", name)
    }
    is_32_bit = re.compile("cu(Memcpy|Memset|MemAlloc|MemFree$|CtxCreate)").match
    missing = {
        (name, version, twin)
        for name, version, twin in theirs - ours
        if version <= 13000 and not (version < 3020 and is_32_bit(name))
    }
    assert not missing


@needs_cuda
def test_runtime_table_matches_cuda_runtime_api_h():
    if cuda_version() < 13000:
        pytest.skip("the table needs the headers of CUDA 13 or later")
    include = CUDA_HOME / "include"
    found = list(declared_signatures(include, RUNTIME, "runtime"))
    # The compiler's own entry point is declared only for nvcc.
    assert {r.query for r in rows("runtime")} - {r.query for r, _ in found} == {
        "__cudaLaunchKernel"
    }
    check(
        include,
        RUNTIME,
        (signature_check(row, f"decltype(&{name})") for row, name in found),
        number_checks(SHARED_NUMBERS.format("cuda")),
        number_checks("CUDA_STATUS_INSUFFICIENT_DRIVER=cudaErrorInsufficientDriver"),
        layout_checks(RUNTIME_LAYOUTS),
    )


@needs_hip
def test_hip_table_matches_hip_runtime_api_h():
    macros = compile_cpp(HIP_INCLUDE, HIP, "-E", "-dM")
    major = int(re.search(r"HIP_VERSION_MAJOR (\d+)", macros)[1])
    found = list(declared_signatures(HIP_INCLUDE, HIP, "hip"))
    assert len(found) > 100
    check(
        HIP_INCLUDE,
        HIP,
        (signature_check(row, f"decltype(&{name})") for row, name in found),
        number_checks(SHARED_NUMBERS.format("hip") + HIP_NUMBERS),
        layout_checks(hip_layouts(major)),
    )
