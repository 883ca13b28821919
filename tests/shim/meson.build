dl_dep = cc.find_library('dl', required: false)
# As in the vendors' libraries, a preload does not see the calls that one makes to itself.
own_symbols = '-Wl,-Bsymbolic-functions'

foreach api : ['driver', 'runtime', 'hip']
  rows = '-DROWS_' + api.to_upper()
  echo = shared_library(
    'echo-' + api,
    'echo.c',
    c_args: rows,
    include_directories: project_includes,
    link_args: own_symbols,
    override_options: 'optimization=0',
  )
  if api == 'driver'
    shared_library('retrying-runtime', 'retrying-runtime.c', link_with: echo)
  endif
  executable(
    'every-hook-' + api,
    'every-hook.c',
    c_args: rows,
    include_directories: project_includes,
    link_with: echo,
    dependencies: dl_dep,
    override_options: 'optimization=0',
  )
endforeach

executable('raw-records', 'raw-records.c', dependencies: log_dep)
executable('driver-scenes', 'driver-scenes.c', dependencies: [sim_cuda_dep, dl_dep, threads_dep])
executable('player-cuda', 'player.c', dependencies: [sim_cudart_dep, threads_dep])
foreach version, hip : sim_hip_deps
  executable(
    'player-hip' + version,
    'player.c',
    c_args: '-DPLAY_HIP',
    dependencies: [hip, threads_dep],
  )
endforeach

executable('sensor-host', 'sensor-host.c', dependencies: [sim_cuda_dep, dl_dep])
executable('sensor-host-hip', 'sensor-host.c', c_args: '-DUSE_HIP', dependencies: [sim_hip_dep, dl_dep])
executable('tools-scenes', 'tools-scenes.c', dependencies: [sim_cuda_dep, sim_cupti_dep, dl_dep])
shared_library('roctx-stand-in', 'roctx-stand-in.c')
shared_library('slow-library', 'slow-library.c', dependencies: threads_dep)
shared_library('nvtx-tool', 'nvtx-tool.c', include_directories: project_includes)

executable('loader', 'loader.c', dependencies: dl_dep)
shared_library('other-preload', 'other-preload.c', dependencies: dl_dep)
foreach status : ['11', '22']
  runtime = shared_library('runtime-' + status, 'plugin.c', c_args: '-DRUNTIME_STATUS=' + status)
  shared_library('plugin-' + status, 'plugin.c', link_with: runtime, dependencies: dl_dep)
endforeach

racing_driver = shared_library(
  'racing-driver',
  'racing-driver.c',
  c_args: '-Wno-unused-parameter',
  link_args: own_symbols,
)
shared_library('racing-plugin', 'racing-plugin.c', link_with: racing_driver)
executable('races', 'races.c', link_with: racing_driver, dependencies: [dl_dep, threads_dep])

empty_driver = shared_library(
  'empty-driver',
  'bench/empty-driver.c',
  include_directories: project_includes,
  link_args: own_symbols,
)
empty_runtime = shared_library(
  'empty-runtime',
  'bench/empty-runtime.c',
  include_directories: project_includes,
  link_with: empty_driver,
)
empty_hip = shared_library(
  'empty-hip',
  'bench/empty-hip.c',
  'bench/empty-driver.c',
  include_directories: project_includes,
  link_args: own_symbols,
)
executable(
  'launcher',
  'bench/launcher.c',
  'bench/calls.c',
  'bench/step.c',
  include_directories: project_includes,
  link_with: [empty_runtime, empty_driver, empty_hip],
  dependencies: dl_dep,
)

subdir('hostile')

test(
  'shim-counter',
  executable(
    'test-counter',
    'test-counter.c',
    '../../interpose/sensors/counter.c',
    include_directories: include_directories('../../interpose'),
    dependencies: glib_dep,
  ),
  protocol: 'tap',
  suite: 'shim',
)
