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
executable(
  'launcher',
  'bench/launcher.c',
  include_directories: project_includes,
  link_with: [empty_runtime, empty_driver],
)
