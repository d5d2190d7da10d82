library_sources += files(
  'assemble.c',
  'binary.c',
  'dims.c',
  'product.c',
  'rearrange.c',
  'reduce.c',
  'registry.c',
  'repeat.c',
  'reshape.c',
  'slice.c',
  'unary.c',
)
