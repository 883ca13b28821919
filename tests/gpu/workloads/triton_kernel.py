import triton
import triton.language as tl


@triton.jit
def scale_and_add(x, y, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, tl.load(y + offsets) * 0.5 + tl.load(x + offsets))
