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
  'core/green.c',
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
  'driver/tensor-map.c',
  'driver/transfer.c',
  'sensors/activity.c',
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
  'sensors/nvml.c',
  'sensors/board.c',
  'core/settings.c',
  include_directories: sim_includes,
  dependencies: sim_private_deps,
  link_args: [sim_link_args, sim_map.format('sensors/nvml.map')],
  link_depends: 'sensors/nvml.map',
  soversion: '1',
)
sim_nvml_dep = declare_dependency(link_with: sim_nvml, include_directories: sim_includes)

# It is loaded into a namespace of its own, where there is no sanitizer.
shared_library(
  'amd_smi',
  'sensors/amd-smi.c',
  'sensors/board.c',
  'core/settings.c',
  dependencies: [threads_dep, cc.find_library('dl', required: false)],
  link_args: [sim_link_args, sim_map.format('sensors/amd-smi.map')],
  link_depends: 'sensors/amd-smi.map',
  override_options: 'b_sanitize=none',
)

sim_cupti = shared_library(
  'cupti',
  'cupti.c',
  'core/settings.c',
  include_directories: sim_includes,
  dependencies: sim_private_deps,
  link_with: sim_cuda,
  link_args: [sim_link_args, sim_map.format('cupti.map')],
  link_depends: 'cupti.map',
  soversion: '13',
)
sim_cupti_dep = declare_dependency(link_with: sim_cupti, include_directories: sim_includes)

# The sanitizers read the clock before they are ready to check anything.
sim_clock = shared_library(
  'simclock',
  'clock.c',
  'sensors/followers.c',
  dependencies: sim_private_deps,
  override_options: 'b_sanitize=none',
)

sim_runtime_sources = files(
  'runtime/device.c',
  'runtime/graph.c',
  'runtime/launch.c',
  'runtime/link.c',
  'runtime/memory.c',
)

# Each entry: name, major version, the macro that selects it, and the library's own sources.
sim_versions = [
  ['cudart', '12', '-DCUDART_VERSION=12090', [sim_runtime_sources, 'runtime/cuda.c']],
  ['cudart', '13', '-DCUDART_VERSION=13000', [sim_runtime_sources, 'runtime/cuda.c']],
  ['cublas', '12', '-DCUDART_VERSION=12090', ['runtime/cublas.c', 'runtime/link.c']],
  ['cublas', '13', '-DCUDART_VERSION=13000', ['runtime/cublas.c', 'runtime/link.c']],
  ['amdhip64', '5', '-DSIM_HIP_VERSION=5', [sim_runtime_sources, 'runtime/hip.c']],
  ['amdhip64', '6', '-DSIM_HIP_VERSION=6', [sim_runtime_sources, 'runtime/hip.c']],
  ['amdhip64', '7', '-DSIM_HIP_VERSION=7', [sim_runtime_sources, 'runtime/hip.c']],
]

sim_deps = {}
sim_named = []
foreach entry : sim_versions
  target = entry[0] + '-' + entry[1]
  soname = 'lib@0@.so.@1@'.format(entry[0], entry[1])
  is_hip = entry[0] == 'amdhip64'
  map = custom_target(
    target + '.map',
    input: is_hip ? 'runtime/hip.map.in' : 'runtime/cuda.map.in',
    output: target + '.map',
    command: [cc.cmd_array(), '-E', '-P', '-xc', entry[2], '-DSONAME=' + soname, '@INPUT@'],
    capture: true,
  )
  built = shared_library(
    target,
    entry[3],
    c_args: entry[2],
    include_directories: sim_includes,
    dependencies: sim_private_deps,
    link_with: is_hip ? sim_driver : [],
    link_args: [
      is_hip ? '-Wl,-z,nodelete' : sim_link_args,
      '-Wl,-soname,' + soname,
      '-Wl,--version-script=' + map.full_path(),
    ],
    link_depends: map,
    # The runtimes dlopen the driver beside them, never a real one.
    build_rpath: meson.current_build_dir(),
  )
  # Meson allows one library of a name in a directory, so the versions get theirs afterwards.
  sim_named += custom_target(
    soname,
    input: built,
    output: soname,
    command: ['cp', '--remove-destination', '@INPUT@', '@OUTPUT@'],
    depends: sim_cuda,
    build_by_default: true,
  )
  sim_deps += {
    target: declare_dependency(
      link_with: built,
      include_directories: sim_includes,
      compile_args: is_hip ? [] : entry[2],
    ),
  }
endforeach

sim_cudart_deps = {'12': sim_deps['cudart-12'], '13': sim_deps['cudart-13']}
sim_cublas_deps = {'12': sim_deps['cublas-12'], '13': sim_deps['cublas-13']}
sim_hip_deps = {
  '5': sim_deps['amdhip64-5'],
  '6': sim_deps['amdhip64-6'],
  '7': sim_deps['amdhip64-7'],
}
sim_cudart_dep = sim_cudart_deps['13']
sim_cublas_dep = sim_cublas_deps['13']
sim_hip_dep = sim_hip_deps['7']

subdir('rules')
