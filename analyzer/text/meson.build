analyzer_sources += files('digits.c', 'printer.c')
