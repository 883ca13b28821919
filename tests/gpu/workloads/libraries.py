"""Short programs that reach the driver each by another road. Each returns a numpy array."""

import argparse
import json
import os
import zlib
from pathlib import Path

ROUNDS = 10


def random_tensors(device, *shapes):
    import torch

    torch.manual_seed(0)
    return [torch.randn(shape).to(device) for shape in shapes]


def cublas(device):
    import torch

    a, b, bias = random_tensors(device, (512, 512), (512, 512), (512,))
    for _ in range(ROUNDS):
        a = torch.addmm(bias, a, b).tanh()
        a = (a.bfloat16() @ b.bfloat16()).float().tanh()
    return a.cpu().numpy()


def cudnn(device):
    import torch

    torch.backends.cudnn.deterministic = True
    image, kernel = random_tensors(device, (8, 32, 64, 64), (32, 32, 3, 3))
    for _ in range(ROUNDS):
        image = torch.nn.functional.conv2d(image, kernel, padding=1).tanh()
    return image.cpu().numpy()


def triton(device):
    if device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    from triton_kernel import scale_and_add

    x, y = random_tensors(device, (8192,), (8192,))
    for _ in range(ROUNDS):
        scale_and_add[(8,)](x, y, BLOCK=1024)
    return y.cpu().numpy()


def profiler(device):
    """PyTorch's profiler has to see every round's product."""
    import torch

    a, b = random_tensors(device, (512, 512), (512, 512))
    with torch.profiler.profile() as profile:
        for _ in range(ROUNDS):
            a = (a @ b).tanh()
        result = a.cpu().numpy()
    seen = [event for event in profile.events() if event.device_type.name == device.upper()]
    assert len(seen) >= 2 * ROUNDS, f"torch.profiler saw only {len(seen)} events"
    return result


def cupy(device):
    import cupy
    import numpy

    step = cupy.ElementwiseKernel("float32 x", "float32 y", "y = sinf(x) * 3", "step")
    values = cupy.asarray(numpy.linspace(0, 1, 1 << 16, dtype=numpy.float32))
    for _ in range(ROUNDS):
        values = cupy.roll(step(values), 1)
    return values.get()


def jax(device):
    os.environ["JAX_PLATFORMS"] = device
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # tuning makes results differ by run
    import jax
    import numpy

    step = jax.jit(lambda x, w: jax.nn.softmax(jax.numpy.tanh(x @ w) @ w))
    x = w = jax.device_put(numpy.random.default_rng(0).random((512, 512), dtype=numpy.float32))
    for _ in range(ROUNDS):
        x = step(x, w)
    return numpy.asarray(x)


def main():
    programs = {p.__name__: p for p in (cublas, cudnn, triton, profiler, cupy, jax)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--truth", type=Path, required=True)
    options = parser.parse_args()
    checksum = zlib.crc32(programs[options.program](options.device).tobytes())
    device = {"device": 0, "checksum": checksum, "steps": []}
    options.truth.write_text(json.dumps({"devices": [device]}))


if __name__ == "__main__":
    main()
