library_sources += files(
  'arena.c',
  'dtype.c',
  'error.c',
  'hash.c',
  'names.c',
  'shape.c',
  'tensor.c',
  'text.c',
)
