analyzer_sources += files(
  'demangle.c',
  'image.c',
  'lines.c',
  'plumbing.c',
  'symbols.c',
)
