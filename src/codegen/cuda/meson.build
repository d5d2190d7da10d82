if have_cuda
  library_deps += declare_dependency(compile_args: ['-isystem', cuda_include])

  device_headers = files(
    'device/fast_attention.cuh',
    'device/fast_depthwise.cuh',
    'device/fast_factor.cuh',
    'device/fast_hopper_ptx.cuh',
    'device/fast_mma_gemm.cuh',
    'device/fast_ptx.cuh',
    'device/fast_row_norm.cuh',
    'device/fast_run.cuh',
    'device/fast_tile.cuh',
    'device/fast_wgmma_gemm.cuh',
    '../../ir/sampling.h',
    '../../ir/scalar_math.h',
    'device/attention.cuh',
    'device/convolution.cuh',
    'device/indexing.cuh',
    'device/map.cuh',
    'device/nms.cuh',
    'device/prelude.cuh',
    'device/product.cuh',
    'device/regions.cuh',
    'device/rnn.cuh',
    'device/rows.cuh',
    'device/sort.cuh',
    'device/team.cuh',
    'device/tensor.cuh',
    'device/tile.cuh',
    'device/window.cuh',
  )
  library_sources += custom_target('device_headers', input: device_headers, output: 'device_headers.c',
                                   command: [python, files('embed.py'), '@OUTPUT@', '@INPUT@'])

  library_sources += files(
    'cache.c',
    'compiler.c',
    'driver.c',
    'emit.c',
    'general/coordinates.c',
    'general/generator.c',
    'general/images.c',
    'general/indexing.c',
    'general/map.c',
    'general/products.c',
    'general/ranking.c',
    'general/rnn.c',
    'general/rows.c',
    'kernel.c',
    'loader.c',
  )
  library_sources += files(
    'action.c',
    'backend.c',
    'choice.c',
    'device.c',
    'instance.c',
    'launch.c',
    'program.c',
    'stored.c',
    'stream.c',
    'trial.c',
    'tune.c',
    'fast/attention.c',
    'fast/candidates.c',
    'fast/depthwise.c',
    'fast/factor.c',
    'fast/gemm.c',
    'fast/mma_gemm.c',
    'fast/needs.c',
    'fast/row_norm.c',
    'fast/tail.c',
    'fast/wgmma_gemm.c',
  )
  subdir('libraries')
else
  library_sources += files('unavailable.c')
endif
