fs = import('fs')

kernel_names = configuration_data()
kernel_names.set_quoted(
  'BUILT_IN_KERNEL_NAMES',
  fs.read('data/kernels.ini').replace('\\', '\\\\').replace('\n', '\\n'),
)
configure_file(output: 'kernel-names.h', configuration: kernel_names)

analyzer_deps = [
  glib_dep,
  log_dep,
  math_dep,
  dependency('smartcols', include_type: 'system'),
  dependency('yajl', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
  # For __cxa_demangle.
  cc.find_library('stdc++'),
]

# Each stage depends only on those above it.
analyzer_library = static_library(
  'gputap-analyzer',
  'json/json.c',
  'read/describe.c',
  'read/inputs.c',
  'read/kineto.c',
  'read/source.c',
  'read/trace.c',
  'timeline/bounds.c',
  'timeline/catalog.c',
  'timeline/clock.c',
  'timeline/graph.c',
  'timeline/lanes.c',
  'timeline/memory.c',
  'timeline/order.c',
  'timeline/timeline.c',
  'steps/census.c',
  'steps/cutter.c',
  'steps/finder.c',
  'steps/pass.c',
  'steps/phase.c',
  'steps/witness.c',
  'analysis/engine.c',
  'analysis/figures-engines.c',
  'analysis/figures-run.c',
  'analysis/kernels.c',
  'analysis/ledger.c',
  'analysis/metric.c',
  'analysis/process.c',
  'analysis/report.c',
  'analysis/roles.c',
  'analysis/run.c',
  'analysis/totals.c',
  'analysis/weights.c',
  'render/kernel-rows.c',
  'render/report-text.c',
  'render/report.c',
  'render/table.c',
  'render/verdict.c',
  'render/words.c',
  dependencies: analyzer_deps,
)

analyzer_dep = declare_dependency(
  link_with: analyzer_library,
  include_directories: include_directories('.'),
  dependencies: analyzer_deps,
)

gputap = executable(
  'gputap',
  'main.c',
  'verbs/dump.c',
  'verbs/kernels.c',
  'verbs/report.c',
  'verbs/run.c',
  'verbs/steps.c',
  'verbs/verb.c',
  c_args: '-DSHIM_FROM_BINDIR="../@0@"'.format(get_option('libdir')),
  dependencies: analyzer_dep,
  install: true,
)
