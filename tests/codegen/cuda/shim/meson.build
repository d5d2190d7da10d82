# Fibers switch stacks behind the back of sanitizers and of the processor's shadow stack.
shim_options = ['b_sanitize=none']
shim_args = [
  '-isystem', cuda_include,
  cc.get_supported_arguments('-fcf-protection=none'),
  '-DSG_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  '-DSG_SHIM_KERNELS="@0@"'.format(meson.current_build_dir() / 'kernels'),
  '-DSG_SHIM_COMPILER="@0@"'.format(shim_compiler.full_path()),
]
shim_deps = [dependency('libxxhash'), dependency('threads'), cc.find_library('dl', required: false)]

cuda_major = cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', args: ['-isystem', cuda_include]).to_int() / 1000

shim_libraries = [
  shared_library('cuda', 'device.c', 'memory.c', 'module.c', 'streams.c', 'threads.c', 'work.c',
                 soversion: 1, c_args: shim_args, dependencies: shim_deps, override_options: shim_options,
                 gnu_symbol_visibility: 'hidden'),
  shared_library('nvrtc', 'nvrtc.c', c_args: shim_args, override_options: shim_options,
                 soversion: cuda_major),
]
# The real libraries cannot run on the shim. These hide them, and lack all their calls.
foreach name, version : {'cudnn': 9, 'cublasLt': cuda_major}
  shim_libraries += shared_library(name, 'no_library.c', soversion: version, override_options: shim_options)
endforeach
shim_folder = meson.current_build_dir()
