rules_fixture = static_library(
  'rules',
  'fixture.c',
  'gpu.c',
  include_directories: [sim_includes, '..'],
  dependencies: glib_dep,
)

# Each entry: source, libraries, compiler arguments.
rules = {
  'driver': ['test-driver.c', [sim_cuda_dep, sim_nvml_dep], []],
  'graph': ['test-graph.c', sim_cuda_dep, []],
}
foreach major, runtime : sim_cudart_deps
  rules += {'cudart' + major: ['test-runtime.c', [runtime, sim_cublas_deps[major]], []]}
endforeach
foreach major, runtime : sim_hip_deps
  rules += {'hip' + major: ['test-runtime.c', runtime, '-DSIM_HIP_VERSION=' + major]}
endforeach

foreach name, entry : rules
  program = executable(
    'test-' + name,
    entry[0],
    c_args: entry[2],
    include_directories: '..',
    link_with: [sim_clock, rules_fixture],
    dependencies: [glib_dep, entry[1]],
  )
  test(
    'sim-' + name,
    program,
    env: {'LD_LIBRARY_PATH': meson.current_build_dir() / '..'},
    depends: sim_named,
    suite: 'sim',
  )
endforeach
