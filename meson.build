project(
  'gputap',
  'c',
  version: '0.3.2',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGPUTAP_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  language: 'c',
)

project_includes = include_directories('include')
threads_dep = dependency('threads')
math_dep = cc.find_library('m')
glib_dep = dependency('glib-2.0', include_type: 'system')

subdir('interpose')
subdir('analyzer')
subdir('docs/man')
if get_option('tests')
  subdir('tests')
endif

documents = get_option('datadir') / 'doc/gputap'
install_data('README.md', 'LICENSE', install_dir: documents)
install_subdir('docs', exclude_directories: ['man'], install_dir: documents)
