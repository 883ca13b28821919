analyzer_sources += files(
  'books.c',
  'decode.c',
  'host.c',
  'layers.c',
  'ledger.c',
  'shapes.c',
  'spans.c',
  'split.c',
  'stall.c',
  'sum.c',
)
