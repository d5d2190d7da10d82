foreach name : ['maps', 'axes', 'layers', 'convolutions', 'dense', 'backend']
  check_programs += {'cpu_' + name: files('test_' + name + '.c', 'harness.c')}
endforeach
check_programs += {'cpu_threads': files('test_threads.c')}

# The same cases with AVX-512's 16 lanes as generic vectors, which any processor runs. The linker takes this
# table of loops in place of the baseline's.
test('cpu_convolutions_16_lanes',
     executable('test_cpu_convolutions_16_lanes', 'test_convolutions.c', 'harness.c',
                meson.project_source_root() / 'src/codegen/cpu/simd/layers/layers.c', dependencies: test_dep,
                c_args: ['-DSG_ISA=baseline', '-DSG_LANES=16', '-DSG_SMALL_CODE', '-Wno-psabi']),
     timeout: 600)
