project('symgraph', version: '0.1.0', meson_version: '>= 0.61',
        default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized'])

packages_advice = 'system packages are missing; on Debian or Ubuntu, run: apt-get install '
if not add_languages('c', native: false, required: false)
  error(packages_advice + 'gcc g++')
endif
cc = meson.get_compiler('c')
fs = import('fs')
python = find_program('python3')

add_project_arguments('-D_GNU_SOURCE', '-DSG_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wno-missing-field-initializers', language: 'c')
if get_option('verify_passes')
  add_project_arguments('-DSG_VERIFY_PASSES', language: 'c')
endif

subdir('packaging/onednn')

cuda_include = ''
if not get_option('cuda').disabled()
  cuda_roots = get_option('toolkit_root') == '' ? ['/usr/local/cuda', '/opt/cuda', '/usr'] : [get_option('toolkit_root')]
  foreach root : cuda_roots
    if cuda_include == '' and fs.exists(root / 'include/cuda.h') and fs.exists(root / 'include/nvrtc.h')
      cuda_include = root / 'include'
    endif
  endforeach
endif
have_cuda = get_option('cuda').require(cuda_include != '', error_message: 'no cuda.h and nvrtc.h').allowed()

library_deps = [
  onednn,
  cc.find_library('m'),
  cc.find_library('dl', required: false),
  dependency('threads'),
]
subdir('packaging/libraries')
library_sources = []
public_includes = include_directories('include')
private_includes = include_directories('include', 'src')

subdir('src/base')
subdir('src/formats')
subdir('src/graph')
subdir('src/infer')
subdir('src/ir')
subdir('src/ops')
subdir('src/dialects')
subdir('src/codegen')
subdir('src/model')
subdir('src/runtime')

exports = meson.project_source_root() / 'packaging/exports.map'
# The soname changes only if a program built against a release would break, which must not happen.
# It stays loaded after dlclose, since the pool's idle workers would crash if their code went away with it.
libraries = both_libraries('symgraph', library_sources, include_directories: private_includes,
                           dependencies: library_deps, gnu_symbol_visibility: 'hidden', soversion: 0,
                           version: meson.project_version(), install: true, install_rpath: library_rpath,
                           build_rpath: onednn_build_rpath,
                           link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + exports], link_depends: exports)
# This one puts no folder of the build into the run path of what links it.
symgraph_portable_dep = declare_dependency(link_with: libraries.get_static_lib(),
                                           include_directories: public_includes, dependencies: library_deps)
symgraph_static_dep = declare_dependency(dependencies: [symgraph_portable_dep, onednn_in_place])
symgraph_dep = declare_dependency(link_with: libraries.get_shared_lib(), include_directories: public_includes)

meson.override_dependency('symgraph', get_option('default_library') == 'static' ? symgraph_static_dep : symgraph_dep)

subdir('src/compat')
program_deps = [symgraph_portable_dep, declare_dependency(include_directories: private_includes)]
subdir('src/rows')
subdir('src/serve')
subdir('src/cli')
symgraph_program = executable('symgraph', 'src/cli/main.c', dependencies: program_deps, install: true,
                              install_rpath: program_rpath, build_rpath: onednn_build_rpath)
meson.override_find_program('symgraph', symgraph_program)
if meson.can_run_host_binaries()
  custom_target('man page', command: [symgraph_program, '--man'], capture: true, output: 'symgraph.1', install: true,
                install_dir: get_option('mandir') / 'man1')
endif

subdir('packaging')
if get_option('python')
  subdir('python')
endif

check = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check.found()
  subdir('bench')
  subdir('tests')
endif

summary({'CUDA': have_cuda, 'oneDNN': have_onednn, 'Tests': check.found()}, bool_yn: true)
