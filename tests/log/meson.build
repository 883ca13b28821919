log_test_support = static_library(
  'log-test-support',
  'producer.c',
  'sample.c',
  'support.c',
  dependencies: [log_dep, glib_dep],
)

foreach name : ['format', 'kill', 'ring', 'rotation']
  test(
    'log-' + name,
    executable(
      'test-' + name,
      'test-' + name + '.c',
      link_with: log_test_support,
      dependencies: [log_dep, glib_dep],
    ),
    env: {'G_TEST_SRCDIR': meson.project_source_root() / 'tests' / 'fixtures'},
    protocol: 'tap',
    suite: 'log',
    timeout: 180,
  )
endforeach

executable('bench-log', 'bench-log.c', dependencies: log_dep)
executable('write-log', 'write-log.c', dependencies: [log_dep, glib_dep])
