# The tests that need a CUDA device. This file comes last, since it runs other folders' programs too.
if not have_shim
  reason = have_cuda ? 'the host shim needs g++' : 'this build has no CUDA'
  test('cuda', python, args: ['-c', 'print("Skipped: @0@"); raise SystemExit(77)'.format(reason)])
  subdir_done()
endif

cuda_runs += {
  'cases': [run_cases, '--plan-first'],
  'random_ir': [check_executables['ir_random']],
}

# A first look on a GPU that is rented by the minute: what has changed most, in parts that run side by side.
short_runs = {}
foreach name : ['state', 'loops', 'sizes', 'transfers', 'products']
  short_runs += {name: ['gpu', cuda_runs[name], {}], 'memcheck_' + name: ['memcheck', cuda_runs[name], {}]}
endforeach
foreach shard : range(8)
  short_runs += {'cases_@0@'.format(shard): ['gpu', cuda_runs['cases'] + ['--shard', '@0@/8'.format(shard)], {}]}
endforeach
foreach where : ['gpu', 'memcheck', 'racecheck']
  foreach name, pattern : {'quantised': 'int[48]*', 'lstm': 'lstm', 'gru': 'gru'}
    short_runs += {where + '_' + name: [where, cuda_runs['fast'], {'SYMGRAPH_TEST_CASE': pattern}]}
  endforeach
  short_runs += {where + '_any_size': [where, cuda_runs['fast'], {'SYMGRAPH_TEST_CASE': '[3ad]*', 'SYMGRAPH_TEST_KERNELS': 'fitted'}]}
endforeach
foreach where : ['memcheck', 'racecheck']
  short_runs += {where + '_cases': [where, cuda_runs['cases'] + ['--shard', '0/32'], {}]}
endforeach
networks = custom_target('networks', output: 'mobilenet_v2-symbol.json',
                         command: [python, '-B', meson.project_source_root() / 'bench/models.py', '@OUTDIR@'])
mobilenet = [symgraph_program, 'run', networks, '--shape=data=1x3x224x224', '--random-weights=1', '--random-inputs',
             '--device=cuda', '--precision=f16']
short_runs += {'racecheck_mobilenet': ['racecheck', mobilenet, {}],
               'racecheck_mobilenet_unchained': ['racecheck', mobilenet + ['--no-pass=chain-layers'], {}]}
foreach name, run : short_runs
  test('short_' + name, on_cuda, args: [run[0]] + run[1], env: run[2], suite: 'gpu_short', timeout: 240)
endforeach

# Every kernel costs a compilation, so the shim gets fewer random graphs than the other devices.
foreach name, command : cuda_runs
  test('cuda_' + name, on_cuda, args: ['shim'] + command, env: {'SYMGRAPH_TEST_SEEDS': '0,20'},
       depends: shim_libraries, suite: ['shim', 'slow'], priority: 10, timeout: 1800)
endforeach
foreach arch : ['75', '90']
  test('cuda_fast_sm' + arch, cuda_runs['fast'][0],
       env: shim_environment + {'SYMGRAPH_SHIM_ARCH': arch, 'SYMGRAPH_SHIM_MULTIPROCESSORS': '3'},
       depends: shim_libraries, suite: ['shim', 'slow'], timeout: 1800)
endforeach
foreach name, command : cuda_runs
  foreach where : ['gpu', 'memcheck', 'racecheck']
    test(where + '_' + name, on_cuda, args: [where] + command, env: {'SYMGRAPH_TEST_SEEDS': '0,100'},
         suite: where == 'gpu' ? 'gpu' : 'gpu_sanitizer', timeout: 1800)
  endforeach
endforeach
# The kernels that serve many shapes, in the cases of those for one.
foreach way, names : {'fitted': ['elements', 'images', 'products', 'rows', 'fast'],
                      'plain': ['elements', 'images', 'products', 'rows'],
                      'interpreted': ['elements', 'images', 'products', 'rows']}
  foreach name : names
    test('cuda_@0@_@1@'.format(way, name), on_cuda, args: ['shim'] + cuda_runs[name], env: {'SYMGRAPH_TEST_KERNELS': way},
         depends: shim_libraries, suite: ['shim', 'slow'], timeout: 1800)
    test('gpu_@0@_@1@'.format(way, name), on_cuda, args: ['gpu'] + cuda_runs[name], env: {'SYMGRAPH_TEST_KERNELS': way},
         suite: 'gpu', timeout: 1800)
  endforeach
endforeach
test('cuda_fitted_fast_sm90', cuda_runs['fast'][0],
     env: shim_environment + {'SYMGRAPH_SHIM_ARCH': '90', 'SYMGRAPH_SHIM_MULTIPROCESSORS': '3', 'SYMGRAPH_TEST_KERNELS': 'fitted'},
     depends: shim_libraries, suite: ['shim', 'slow'], timeout: 1800)

extremes = check_executables['ir_extremes']
foreach precision : ['f32', 'f16']
  test('cuda_extremes_' + precision, on_cuda, args: ['shim', extremes],
       env: {'SYMGRAPH_TEST_PRECISIONS': precision, 'SYMGRAPH_TEST_NVRTC': '0'}, depends: shim_libraries,
       suite: ['shim', 'slow'], timeout: 1800)
endforeach
test('cuda_extremes_sm90', on_cuda, args: ['shim', extremes],
     env: {'SYMGRAPH_TEST_PRECISIONS': 'f16', 'SYMGRAPH_TEST_NVRTC': '0', 'SYMGRAPH_SHIM_ARCH': '90',
           'SYMGRAPH_SHIM_MULTIPROCESSORS': '8'},
     depends: shim_libraries, suite: ['shim', 'slow'], timeout: 1800)
test('gpu_extremes', on_cuda, args: ['gpu', extremes], env: {'SYMGRAPH_EXTREME_SEEDS': '0,4'}, suite: 'gpu', timeout: 1800)
test('gpu_extremes_tuned', on_cuda, args: ['gpu', extremes], env: {'SYMGRAPH_TEST_TUNE': '1'}, suite: 'gpu',
     timeout: 1800)
# Too large for the shim and for the sanitizers.
foreach name : ['large_tensors', 'random_operators']
  test('gpu_' + name, on_cuda, args: ['gpu', check_executables[name]], suite: 'gpu', timeout: 1800)
endforeach
foreach library : cuda_library_names
  test('gpu_' + library, on_cuda, args: ['gpu'] + cuda_runs['fast'], env: {'SYMGRAPH_TEST_CASE': library}, suite: 'gpu',
       timeout: 1800)
endforeach

test('cuda_compiled_files', python, args: ['-B', '-m', 'unittest', 'compile_for_gpu.CompileForGpu'],
     workdir: meson.project_source_root() / 'tests/cli',
     env: {'SYMGRAPH_PROGRAM': symgraph_program.full_path(), 'SYMGRAPH_SHIM_FOLDER': shim_folder},
     depends: [symgraph_program, shim_libraries], suite: ['shim', 'slow'], timeout: 600)
