library_sources += files(
  'flops.c',
  'inference.c',
  'load.c',
  'locate.c',
  'misfits.c',
  'model.c',
  'operators.c',
  'roles.c',
  'shapes_file.c',
  'support.c',
  'synthetic/activation_stats.c',
  'synthetic/random_fill.c',
  'synthetic/random_inputs.c',
  'synthetic/weights.c',
)
subdir('compiled')
