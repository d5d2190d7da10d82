if have_cuda
  library_deps += declare_dependency(compile_args: ['-isystem', cuda_include])

  device_headers = files(
    'device/fast_attention.cuh',
    'device/fast_depthwise.cuh',
    'device/fast_hopper_ptx.cuh',
    'device/fast_mma_gemm.cuh',
    'device/fast_ptx.cuh',
    'device/fast_row_norm.cuh',
    'device/fast_run.cuh',
    'device/fast_tile.cuh',
    'device/fast_wgmma_gemm.cuh',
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
  library_sources += files(
    'action.c',
    'backend.c',
    'choice.c',
    'device.c',
    'instance.c',
    'launch.c',
    'program.c',
    'stream.c',
    'trial.c',
    'tune.c',
    'fast/attention.c',
    'fast/candidates.c',
    'fast/depthwise.c',
    'fast/gemm.c',
    'fast/mma_gemm.c',
    'fast/needs.c',
    'fast/row_norm.c',
    'fast/tail.c',
    'fast/wgmma_gemm.c',
    'libraries/libraries.c',
  )
else
  library_sources += files('unavailable.c')
endif
