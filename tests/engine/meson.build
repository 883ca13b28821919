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

engine_backends = {
  'cuda': ['gpu-driver.c', sim_cuda, []],
}

# The simulator is linked by its path, because link_with would add a search path that hides a real
# driver. LD_LIBRARY_PATH alone chooses the simulator.
foreach api, backend : engine_backends
  executable(
    'engine-' + api,
    backend[0],
    c_args: backend[2],
    include_directories: sim_includes,
    link_whole: engine_core,
    link_args: backend[1].full_path(),
    link_depends: backend[1],
    dependencies: threads_dep,
  )
endforeach
