# Each target is replayed on its seeds and findings by any build. scripts/fuzz links them with libFuzzer.
# Making the seeds runs the program, which a cross build cannot do.
if meson.is_cross_build()
  subdir_done()
endif
fuzz_targets = {
  'mxnet': {'sources': files('graph.c'), 'mutator': files('mutate_json.c')},
  'tensorflow': {'sources': files('graph.c'), 'mutator': files('mutate_json.c')},
  'saved_model': {'sources': files('graph.c', 'any_checksum.c'), 'link_args': ['-Wl,--wrap=sg_crc32c_matches']},
  'pytorch': {'sources': files('graph.c'), 'mutator': files('mutate_json.c')},
  'onnx_json': {'sources': files('graph.c'), 'mutator': files('mutate_json.c')},
  'onnx': {'sources': files('graph.c')},
  'tensor_file': {'sources': files('tensor_file.c')},
  'package': {'sources': files('package.c')},
  'stored_parts': {'sources': files('stored_parts.c'), 'c_args': have_cuda ? ['-DSG_HAVE_CUDA'] : [],
                   'link_args': ['-Wl,--wrap=sg_weights_use_store,--wrap=sg_cuda_compile']},
  'request': {'sources': files('request.c')},
  'input_file': {'sources': files('input_file.c')},
}

fuzz_support = static_library('fuzz_support', 'fuzz.c', 'packing.c', include_directories: private_includes,
                              dependencies: library_deps)
fuzz_seeds = custom_target('fuzz_seeds', output: 'seeds',
                           command: [python, '-B', files('seeds.py'), '@OUTPUT@', symgraph_program])
# Compiled by every build, so that they are checked.
static_library('fuzz_drivers', 'libfuzzer.c', 'mutate_json.c', include_directories: private_includes,
               dependencies: library_deps)

foreach name, target : fuzz_targets
  common = {'include_directories': [private_includes, '..'], 'link_with': fuzz_support,
            'dependencies': [program_deps, onednn_in_place], 'c_args': target.get('c_args', [])}
  link_args = target.get('link_args', [])
  if get_option('libfuzzer')
    executable('fuzz_' + name, target['sources'], 'libfuzzer.c', target.get('mutator', []),
               link_args: link_args + '-fsanitize=fuzzer', kwargs: common)
  endif
  test('replay_' + name,
       executable('replay_' + name, target['sources'], 'replay.c', link_args: link_args, kwargs: common),
       args: [fuzz_seeds.full_path() / name, meson.current_source_dir() / 'findings' / name],
       env: {'ASAN_OPTIONS': 'allocator_may_return_null=1:max_allocation_size_mb=256'}, depends: fuzz_seeds,
       timeout: 600)
endforeach

wrapped = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'strndup', 'free']
test('out_of_memory',
     executable('test_out_of_memory', 'test_out_of_memory.c', 'failing_allocator.c', link_with: fuzz_support,
                c_args: '-DSG_SEEDS="@0@"'.format(fuzz_seeds.full_path()), dependencies: test_dep,
                link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped)),
     depends: fuzz_seeds, timeout: 600)
