foreach name : ['maps', 'axes', 'layers', 'convolutions', 'dense', 'packings', 'backend', 'denormals', 'deadlines', 'narrow',
                'narrow_weights', 'pairs']
  check_programs += {'cpu_' + name: files('test_' + name + '.c', 'harness.c')}
endforeach
if have_onednn
  check_programs += {'cpu_onednn': files('test_onednn.c', 'harness.c')}
endif
check_programs += {'cpu_threads': files('test_threads.c')}

# The same cases with AVX-512's 16 lanes as generic vectors, which any processor runs. The linker takes these
# tables of loops in place of the baseline's.
simd = meson.project_source_root() / 'src/codegen/cpu/simd'
sixteen_lanes = static_library('loops_16_lanes', simd / 'layers/layer_loops.c', simd / 'dense/dense_loops.c',
                               include_directories: private_includes,
                               c_args: ['-DSG_ISA=baseline', '-DSG_LANES=16', '-DSG_SMALL_CODE', '-Wno-psabi', loop_args])
foreach name : ['convolutions', 'dense', 'pairs']
  test('cpu_@0@_16_lanes'.format(name),
       executable('test_cpu_@0@_16_lanes'.format(name), 'test_' + name + '.c', 'harness.c',
                  link_whole: sixteen_lanes, dependencies: test_dep),
       timeout: 600)
endforeach
