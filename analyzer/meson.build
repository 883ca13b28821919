fs = import('fs')

kernel_names = configuration_data()
kernel_names.set_quoted(
  'BUILT_IN_KERNEL_NAMES',
  fs.read('data/kernels.ini').replace('\\', '\\\\').replace('\n', '\\n'),
)
configure_file(output: 'kernel-names.h', configuration: kernel_names)

page_assets = configuration_data()
foreach name, paths : {
  'PAGE_STYLE': ['page.css'],
  'PAGE_SCRIPT': ['plot.js', 'course.js', 'sketch.js', 'controls.js'],
}
  text = ''
  foreach path : paths
    text += fs.read('html/assets' / path)
  endforeach
  page_assets.set_quoted(name, text.replace('\\', '\\\\').replace('\n', '\\n'))
endforeach
configure_file(output: 'page-assets.h', configuration: page_assets)

analyzer_deps = [
  glib_dep,
  log_dep,
  math_dep,
  dependency('libdw', include_type: 'system'),
  dependency('libelf', include_type: 'system'),
  dependency('libmicrohttpd', include_type: 'system'),
  dependency('sqlite3', include_type: 'system'),
  dependency('yajl', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
  # For its demangler.
  cc.find_library('supc++', static: true),
]

analyzer_sources = []
subdir('map')
subdir('files')
subdir('text')
subdir('json')
subdir('terminal')
subdir('read')
subdir('model')
subdir('symbols')
subdir('timeline')
subdir('steps')
subdir('ledger')
subdir('analysis')
subdir('kernels')
subdir('bandwidth')
subdir('energy')
subdir('waits')
subdir('requests')
subdir('ranks')
subdir('findings')
subdir('render')
subdir('html')
subdir('export')
subdir('compare')
subdir('live')
subdir('doctor')
subdir('verbs')

# Each record passes through a dozen files. The tests link the ordinary code, which is quicker.
whole_program = []
if cc.get_id() == 'gcc' and get_option('optimization') in ['2', '3']
  whole_program = ['-flto=auto', '-ffat-lto-objects', '-fvisibility=hidden']
endif

analyzer_library = static_library(
  'gputap-analyzer',
  analyzer_sources,
  c_args: cc.get_supported_arguments(
    # A vector load of two times that were just stored one by one stalls.
    '-fno-tree-vectorize',
    # Lets a prefetch take a line from the other thread's core for writing.
    '-mprfchw',
    # A string instruction takes longer to start than the C library to fill a small struct.
    '-mstringop-strategy=libcall',
    '-fno-plt',
  ) + whole_program,
  dependencies: analyzer_deps,
)

analyzer_dep = declare_dependency(
  link_with: analyzer_library,
  link_args: whole_program.length() > 0 ? '-fno-lto' : [],
  include_directories: include_directories('.'),
  dependencies: analyzer_deps,
)

gputap = executable(
  'gputap',
  'main.c',
  verb_sources,
  c_args: '-DSHIM_FROM_BINDIR="../@0@"'.format(get_option('libdir')),
  link_with: analyzer_library,
  link_args: whole_program,
  dependencies: analyzer_deps,
  install: true,
)
