library_sources += files(
  'build_layers.c',
  'build_maps.c',
  'build_views.c',
  'builder.c',
  'derive.c',
  'describe.c',
  'expr.c',
  'extract.c',
  'ir.c',
  'print.c',
  'scalar.c',
  'verify.c',
)
