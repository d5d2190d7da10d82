shim_compiler = find_program('g++', required: false)
have_shim = have_cuda and shim_compiler.found()

if have_shim
  subdir('shim')
  # For a test that runs on the cuda device without a GPU, with `depends: shim_libraries`.
  shim_environment = {
    'LD_LIBRARY_PATH': shim_folder,
    'SYMGRAPH_CACHE_DIR': shim_folder / 'cache',
  }

  cuda_support = static_library('cuda_support', 'gpu.c', 'trial.c', dependencies: test_dep)
  foreach name : ['elements', 'images', 'products', 'rows']
    program = executable('test_cuda_' + name, 'test_@0@.c'.format(name), dependencies: test_dep,
                         link_with: cuda_support)
    test('cuda_' + name, program, env: shim_environment, depends: shim_libraries, suite: 'shim', timeout: 600)
  endforeach
endif
