engine_core = static_library(
  'engine',
  'forward.c',
  'kernels.c',
  'llm.c',
  'main.c',
  'model.c',
  'options.c',
  'pipeline.c',
  'solver.c',
  'truth.c',
  'worker.c',
)

# The driver is linked by its path, because link_with would add a search path that hides a real one.
# LD_LIBRARY_PATH alone chooses the simulator.
executable(
  'engine-cuda',
  'gpu-driver.c',
  include_directories: sim_includes,
  link_whole: engine_core,
  link_args: sim_cuda.full_path(),
  link_depends: sim_cuda,
  dependencies: threads_dep,
)

executable(
  'engine-cudart',
  'gpu-runtime.c',
  link_whole: engine_core,
  dependencies: [sim_cudart_dep, threads_dep],
)

# Only the simulator's HIP loads PTX.
executable(
  'engine-hip',
  'gpu-runtime.c',
  c_args: '-DENGINE_HIP',
  link_whole: engine_core,
  dependencies: [sim_hip_dep, threads_dep],
)
