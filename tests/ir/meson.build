ir_runs = files('../support/ir_runs.c')
random_ir = ir_runs + files(
  '../support/random_ir/generator.c',
  '../support/random_ir/layers.c',
  '../support/random_ir/maps.c',
  '../support/random_ir/movement.c',
)

check_programs += {
  'ir_padding': files('test_padding.c'),
  'ir_builder': files('test_builder.c') + ir_runs,
  'ir_extremes': files('extremes/cases.c', 'extremes/test_extremes.c') + ir_runs,
  'ir_families': files('test_families.c') + ir_runs,
  'ir_interpreter': files('test_interpreter.c') + ir_runs,
  'ir_passes': files('test_passes.c') + ir_runs,
  'ir_patterns': files('test_patterns.c') + ir_runs,
  'ir_tiles': files('test_tiles.c') + ir_runs,
  'ir_random': files('test_random.c') + random_ir,
}
