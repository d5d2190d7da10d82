if have_cuda
  library_deps += declare_dependency(compile_args: ['-isystem', cuda_include])

  device_headers = files(
    'device/prelude.cuh',
  )
  library_sources += custom_target('device_headers', input: device_headers, output: 'device_headers.c',
                                   command: [python, files('embed.py'), '@OUTPUT@', '@INPUT@'])

  library_sources += files(
    'cache.c',
    'compiler.c',
    'driver.c',
    'emit.c',
    'kernel.c',
  )
endif
