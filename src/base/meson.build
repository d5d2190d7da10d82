library_sources += files(
  'arena.c',
  'dtype.c',
  'error.c',
  'hash.c',
  'shape.c',
  'tensor.c',
  'text.c',
)
