analyzer_sources += files('word-map.c')
