analyzer_sources += files('scratch.c')
