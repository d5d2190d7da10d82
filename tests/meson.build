test_support = static_library('test_support', 'support/main.c', include_directories: private_includes,
                              dependencies: check)
test_main_dep = declare_dependency(
  link_with: test_support,
  include_directories: [private_includes, include_directories('.')],
  compile_args: '-DSG_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: check)

# For the programs of the suite `threads`, which a build with -Db_sanitize=thread runs.
threaded_dep = declare_dependency(
  sources: get_option('b_sanitize').contains('thread') ? files('support/race_detection.c') : [],
  dependencies: [dependency('threads'), cc.find_library('dl', required: false)])

test_dep = declare_dependency(dependencies: [test_main_dep, symgraph_static_dep, threaded_dep])

# Each folder adds name: sources for its Check programs.
check_programs = {}

subdir('base')
subdir('formats')
subdir('graph')
subdir('infer')
subdir('ir')
subdir('codegen')
subdir('ops')
subdir('dialects')
subdir('model')
subdir('runtime')
subdir('cli')
subdir('fuzz')
subdir('docs')

check_executables = {}
# These compare with real MXNet, and skip themselves until scripts/setup-mxnet has installed it.
mxnet_python = find_program(meson.project_source_root() / '.deps/mxnet/bin/python', 'python3')
test('corpus', mxnet_python, args: [files('ops/corpus.py'), '--program', symgraph_program, '--kernels', 'own',
                                    have_onednn ? 'onednn' : []],
     suite: 'mxnet', priority: 1, timeout: 1800)
test('properties', mxnet_python, args: [files('ops/properties.py'), '--runner', run_cases], suite: 'mxnet',
     timeout: 900)

# Likewise for TensorFlow and scripts/setup-tensorflow.
tensorflow_python = find_program(meson.project_source_root() / '.deps/tensorflow/bin/python', 'python3')
test('tensorflow_applications', tensorflow_python,
     args: [files('ops/applications.py'), '--program', symgraph_program], suite: 'tensorflow', timeout: 900)
test('tensorflow_saved_models', tensorflow_python,
     args: [files('tensorflow/compare.py'), '--program', symgraph_program], suite: 'tensorflow', timeout: 1800)
test('tensorflow_recordings', tensorflow_python, args: [files('ops/record_tf.py'), '--check'], suite: 'tensorflow',
     timeout: 900)

# Likewise for PyTorch and scripts/setup-pytorch.
pytorch_python = find_program(meson.project_source_root() / '.deps/pytorch/bin/python', 'python3')
test('pytorch_recordings', pytorch_python, args: [files('ops/record_pt.py'), '--check'], suite: 'pytorch', timeout: 900)

# And for ONNX and scripts/setup-onnx. These use the Python package.
if get_option('python')
  onnx_python = find_program(meson.project_source_root() / '.deps/onnx/bin/python', 'python3')
  foreach name : ['node_tests', 'test_plan_counts', 'test_session']
    test('onnx_' + name.replace('test_', ''), onnx_python,
         args: ['-B', files('dialects/onnx' / name + '.py'), '--build', meson.project_build_root()], suite: 'onnx',
         timeout: 900)
  endforeach
endif
test('pytorch_sweep', pytorch_python, suite: 'pytorch', timeout: 3600,
     args: ['-B', files('dialects/pytorch/compare_models.py'), meson.current_build_dir() / 'pytorch-sweep', '--export',
            '--program', symgraph_program])
if have_shim
  # Small forms of the trained models' architectures. MiniLM's is BERT.
  architectures = []
  foreach name : ['bert', 'detr', 'gpt2-cached', 'resnet', 't5', 'vit', 'wav2vec2', 'whisper']
    architectures += 'transformers-' + name
  endforeach
  test('pytorch_cuda', pytorch_python, suite: 'pytorch', timeout: 3600, env: shim_environment, depends: shim_libraries,
       args: ['-B', files('dialects/pytorch/compare_models.py'), meson.current_build_dir() / 'pytorch-cuda',
              architectures, '--export', '--device', 'cuda', '--program', symgraph_program])
endif
test('pytorch_example', pytorch_python, suite: 'pytorch', timeout: 900,
     args: [files('dialects/pytorch/check_example.py'),
            executable('embed_sentences', '../examples/sentences/embed.c', dependencies: symgraph_static_dep)])

subdir('compat')
subdir('embedding')

foreach name, sources : check_programs
  check_executables += {name: executable('test_' + name, sources, dependencies: test_dep)}
  test(name, check_executables[name], timeout: 600,
       suite: name in ['cpu_threads', 'originals', 'plan_cache', 'thread_pool', 'weights'] ? 'threads' : [])
endforeach

if have_onednn
  # There its integer products would saturate, so it must not get them.
  test('cpu_narrow_capped_onednn', check_executables['cpu_narrow'], env: {'ONEDNN_MAX_CPU_ISA': 'AVX2'}, timeout: 600)
endif

subdir('codegen/cuda/runs')
subdir('serve')
