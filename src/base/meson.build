library_sources += files(
  'arena.c',
  'convert.c',
  'dtype.c',
  'error.c',
  'hash.c',
  'memory.c',
  'names.c',
  'shape.c',
  'string_pool.c',
  'tensor.c',
  'text.c',
)
