library_sources += files(
  'backend.c',
  'choices.c',
  'denormals.c',
  'formula.c',
  'grid.c',
  'map.c',
  'packing/paired_panels.c',
  'packing/panels.c',
  'post_ops.c',
  'program/branches.c',
  'program/execute.c',
  'stages.c',
  'task.c',
  'kernels/attention.c',
  'kernels/elementwise.c',
  'kernels/indexing.c',
  'kernels/matmul.c',
  'kernels/multiply.c',
  'kernels/nms.c',
  'kernels/pool.c',
  'kernels/regions.c',
  'kernels/resample.c',
  'kernels/axes/columns.c',
  'kernels/axes/lines.c',
  'kernels/axes/moments.c',
  'kernels/axes/reduce.c',
  'kernels/axes/rows.c',
  'kernels/axes/scan.c',
  'kernels/axes/sort.c',
  'kernels/conv/chain.c',
  'kernels/conv/direct.c',
  'kernels/conv/general.c',
  'kernels/conv/layer.c',
  'kernels/conv/parts.c',
  'kernels/conv/patches.c',
  'kernels/conv/winograd.c',
  'kernels/conv/winograd_1d.c',
  'kernels/dense/layer.c',
  'kernels/dense/layer_norm.c',
  'kernels/dense/one_row.c',
  'kernels/dense/pairs.c',
  'kernels/dense/product.c',
  'kernels/dense/weights.c',
  'kernels/narrow/chain.c',
  'kernels/narrow/clipped.c',
  'kernels/narrow/depthwise.c',
  'kernels/narrow/epilogue.c',
  'kernels/narrow/layer.c',
  'kernels/narrow/pool.c',
  'kernels/narrow/product.c',
  'kernels/narrow/quantize.c',
  'kernels/narrow/requantization.c',
  'kernels/narrow/rnn.c',
  'kernels/narrow/staging.c',
  'kernels/narrow/weight_only.c',
  'kernels/narrow/widening.c',
  'kernels/narrow/winograd.c',
  'kernels/rnn/bands.c',
  'kernels/rnn/cell.c',
  'kernels/rnn/dense.c',
  'kernels/rnn/general.c',
  'kernels/rnn/rnn.c',
  'threads/parallel.c',
  'threads/run.c',
  'threads/work_stealing.c',
  'tuner/trial.c',
  'tuner/tune.c',
  'tuner/winners.c',
)
if have_onednn
  library_sources += files(
    'onednn/bands.c',
    'onednn/epilogue.c',
    'onednn/guard.c',
    'onednn/library.c',
    'onednn/packing.c',
    'onednn/primitive.c',
    'onednn/product.c',
    'onednn/tiles.c',
    'onednn/layers/attention.c',
    'onednn/layers/conv.c',
    'onednn/layers/integer.c',
    'onednn/layers/matmul.c',
    'onednn/layers/pool.c',
    'onednn/layers/resample.c',
    'onednn/layers/rnn.c',
    'onednn/layers/rows.c',
  )
else
  library_sources += files('onednn/unavailable.c')
endif

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  instruction_sets += {'avx2': avx2}
  if get_option('avx512')
    instruction_sets += {'avx512': avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']}
  endif
endif
# Loops may ignore errno and the exception flags, which nothing reads. NaN, infinities and order are kept.
loop_args = ['-fopenmp-simd', '-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast']
# Unrolling and vectorising them takes minutes, which a build for debugging does not repay.
for_speed = get_option('b_sanitize') == 'none' and get_option('optimization') not in ['0', 'g', '1']
loop_args += for_speed ? [] : ['-DSG_SMALL_CODE']
if host_machine.cpu_family() == 'aarch64'
  # GCC would move a tile's loads ahead of its products, and spill the sums to make room.
  loop_args += cc.get_supported_arguments('-fno-schedule-insns')
endif
if get_option('libfuzzer')
  # Counting their branches would only slow a fuzzer.
  loop_args += ['-fno-sanitize=fuzzer-no-link', '-Wno-pass-failed']
endif
foreach name, args : instruction_sets
  loops = static_library('cpu_loops_' + name, 'simd/loops.c', 'simd/dense/dense_loops.c', 'simd/layers/layer_loops.c',
                         c_args: ['-DSG_ISA=' + name, loop_args, args],
                         include_directories: private_includes, gnu_symbol_visibility: 'hidden',
                         override_options: for_speed ? ['optimization=3'] : ['optimization=1'])
  library_deps += declare_dependency(link_with: loops)
endforeach
# Integer products gain nothing from AVX-512 without VNNI.
narrow_sets = {'baseline': []}
if 'avx2' in instruction_sets
  narrow_sets += {'avx2': avx2}
  if cc.has_argument('-mavxvnni')
    narrow_sets += {'avxvnni': avx2 + ['-mavxvnni']}
  endif
endif
if 'avx512' in instruction_sets
  narrow_sets += {'avx512vnni': instruction_sets['avx512'] + ['-mavx512vnni']}
endif
foreach name, args : narrow_sets
  loops = static_library('cpu_narrow_loops_' + name, 'simd/narrow/narrow_loops.c',
                         c_args: ['-DSG_ISA=' + name, loop_args, args],
                         include_directories: private_includes, gnu_symbol_visibility: 'hidden',
                         override_options: for_speed ? ['optimization=3'] : ['optimization=1'])
  library_deps += declare_dependency(link_with: loops)
endforeach
library_deps += declare_dependency(
  link_with: static_library('cpu_loops', 'simd/choose.c', 'costs.c', include_directories: private_includes,
                            c_args: ['-DSG_HAVE_AVX512=@0@'.format(('avx512' in instruction_sets).to_int()),
                                     '-DSG_HAVE_AVXVNNI=@0@'.format(('avxvnni' in narrow_sets).to_int())],
                            gnu_symbol_visibility: 'hidden'))
