# Always compiled, so that the targets stay in step.
fuzz_targets = static_library(
  'fuzz-targets',
  'analysis.c',
  'log.c',
  'main.c',
  'model.c',
  'mutate.c',
  'settings.c',
  'trace.c',
  'verbs.c',
  dependencies: analyzer_dep,
)

# Only tools/fuzz builds this, with clang.
executable(
  'fuzz',
  objects: gputap.extract_objects(verb_sources),
  link_whole: fuzz_targets,
  link_args: '-fsanitize=fuzzer',
  dependencies: analyzer_dep,
  build_by_default: false,
)
