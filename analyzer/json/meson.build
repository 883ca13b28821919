analyzer_sources += files(
  'json.c',
  'mend.c',
  'walk.c',
  'writer.c',
)
