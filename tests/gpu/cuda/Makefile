# What needs the CUDA toolkit, 12.8 or later, and so is no part of the meson build.
# Usage: make -C tests/gpu/cuda OUT=BUILD/tests/gpu, with OUT absolute.
NVCC ?= nvcc
TOOLKIT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
CUPTI := $(TOOLKIT)/extras/CUPTI

# A RUNPATH, unlike an RPATH, lets LD_LIBRARY_PATH put the simulator first.
FLAGS := -O2 -D_GNU_SOURCE -Xcompiler -Wall,-Wextra -I$(CUPTI)/include -L$(CUPTI)/lib64 \
	-Xlinker --enable-new-dtags,-rpath,$(TOOLKIT)/lib64:$(CUPTI)/lib64
CXX_FLAGS := $(FLAGS) -std=c++17
ENGINE := $(filter-out %/gpu-driver.c,$(wildcard ../../engine/*.c))

all: $(addprefix $(OUT)/,engine-static engine-shared experiments load tracing-cost libreference.so)

$(OUT)/engine-%: $(ENGINE) $(wildcard ../../engine/*.h) | $(OUT)
	$(NVCC) $(FLAGS) -cudart $* $(ENGINE) -o $@

$(OUT)/experiments $(OUT)/load: $(OUT)/%: %.cu lab.cuh | $(OUT)
	$(NVCC) $(CXX_FLAGS) -cudart shared $< -o $@

$(OUT)/tracing-cost: tracing-cost.cu lab.cuh tracing.h | $(OUT)
	$(NVCC) $(CXX_FLAGS) -cudart shared $< -lcupti -o $@

$(OUT)/libreference.so: reference.cc tracing.h | $(OUT)
	$(NVCC) $(CXX_FLAGS) -cudart none -shared -Xcompiler -fPIC $< -lcupti -o $@

$(OUT):
	mkdir -p $@
