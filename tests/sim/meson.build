# Link a test program with sim_cuda_dep, sim_cudart_dep, sim_cublas_dep, sim_hip_dep or sim_nvml_dep
# for the newest version, or pick one by its major number from sim_cudart_deps, sim_cublas_deps or
# sim_hip_deps.

sim_includes = include_directories('include')
sim_private_deps = [glib_dep, threads_dep, cc.find_library('dl', required: false)]
sim_map = '-Wl,--version-script=' + meson.current_source_dir() / '@0@'

# As in the vendors' libraries, a preload does not see the calls that one makes to itself.
sim_link_args = ['-Wl,-Bsymbolic-functions', '-Wl,-z,nodelete']

sim_driver = static_library(
  'simdriver',
  'core/capture.c',
  'core/context.c',
  'core/exec.c',
  'core/graph.c',
  'core/memory.c',
  'core/module.c',
  'core/process.c',
  'core/ptx.c',
  'core/routing.c',
  'core/settings.c',
  'core/stream.c',
  'core/transfer.c',
  'core/truth.c',
  'core/work.c',
  'driver/device.c',
  'driver/graph.c',
  'driver/launch.c',
  'driver/lookup.c',
  'driver/memory.c',
  'driver/transfer.c',
  c_args: '-fno-semantic-interposition',
  include_directories: sim_includes,
  dependencies: [sim_private_deps, dependency('libzstd', static: true)],
)

sim_cuda = shared_library(
  'cuda',
  link_whole: sim_driver,
  link_args: [sim_link_args, sim_map.format('driver/exports.map')],
  link_depends: 'driver/exports.map',
  soversion: '1',
)
sim_cuda_dep = declare_dependency(link_with: sim_cuda, include_directories: sim_includes)

sim_nvml = shared_library(
  'nvidia-ml',
  'nvml.c',
  'core/settings.c',
  include_directories: sim_includes,
  dependencies: sim_private_deps,
  link_args: [sim_link_args, sim_map.format('nvml.map')],
  link_depends: 'nvml.map',
  soversion: '1',
)
sim_nvml_dep = declare_dependency(link_with: sim_nvml, include_directories: sim_includes)

# The sanitizers read the clock before they are ready to check anything.
sim_clock = shared_library(
  'simclock',
  'clock.c',
  dependencies: sim_private_deps,
  override_options: 'b_sanitize=none',
)

sim_cudart_dep = sim_cuda_dep
sim_cublas_dep = sim_cuda_dep
sim_hip_dep = sim_cuda_dep
