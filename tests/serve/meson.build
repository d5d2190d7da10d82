serving = {'SYMGRAPH_PROGRAM': symgraph_program.full_path()}
# It skips itself until scripts/setup-clients has installed them.
clients_python = find_program(meson.project_source_root() / '.deps/clients/bin/python', 'python3')

test('serve', python, args: ['-B', '-m', 'unittest', 'discover', '-s', meson.current_source_dir()], env: serving,
     depends: symgraph_program, timeout: 600)
test('serve_clients', clients_python, args: ['-B', files('clients.py')], env: serving, depends: symgraph_program,
     timeout: 600)
test('serve_soak', python, args: ['-B', files('soak.py')], env: serving, depends: symgraph_program, suite: 'slow',
     timeout: 1200)
test('serve_soak_versions', python, args: ['-B', files('soak_versions.py')], env: serving, depends: symgraph_program,
     suite: 'slow', timeout: 1200)
if have_shim
  on_device = [python.full_path(), '-B', files('on_device.py')]
  test('cuda_serve', on_cuda, args: ['shim'] + on_device, env: serving, depends: [symgraph_program, shim_libraries],
       suite: ['shim', 'slow'], timeout: 600)
  test('gpu_serve', on_cuda, args: ['gpu'] + on_device, env: serving, depends: symgraph_program, suite: 'gpu',
       timeout: 600)
endif
