# Static, so that a preloaded shim never stands in for a zstd that its host brings along.
zstd_dep = dependency('libzstd', static: true, include_type: 'system')
log_includes = [project_includes, include_directories('..')]

log_library = static_library(
  'gputap-log',
  'bytes.c',
  'chunk.c',
  'create.c',
  'decoder.c',
  'drain.c',
  'encoder.c',
  'failure.c',
  'fold.c',
  'history.c',
  'merge.c',
  'own-thread.c',
  'part.c',
  'reader.c',
  'recap.c',
  'ring-file.c',
  'ring-writer.c',
  'ring.c',
  'rotation.c',
  'scan.c',
  'shelf.c',
  'templates.c',
  'tick-map.c',
  'ticks.c',
  'write-guard.c',
  'writer.c',
  include_directories: log_includes,
  dependencies: [zstd_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

log_dep = declare_dependency(
  link_with: log_library,
  link_args: '-Wl,--exclude-libs,libzstd.a',
  include_directories: log_includes,
  dependencies: [zstd_dep, threads_dep],
)
