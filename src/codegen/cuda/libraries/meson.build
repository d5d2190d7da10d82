library_sources += files('gemm.c', 'handles.c', 'libraries.c', 'operands.c')
cuda_library_names = []

# cudnn_graph.h came with cuDNN 9.
have_cudnn = cc.check_header('cudnn_graph.h', args: ['-isystem', cuda_include])
if have_cudnn
  library_deps += declare_dependency(compile_args: '-DSG_HAVE_CUDNN')
  library_sources += files('cudnn.c', 'cudnn_builder.c', 'cudnn_conv.c')
  cuda_library_names += 'cudnn'
endif

if cc.check_header('cublasLt.h', args: ['-isystem', cuda_include])
  library_deps += declare_dependency(compile_args: '-DSG_HAVE_CUBLASLT')
  library_sources += files('cublaslt.c')
  cuda_library_names += 'cublaslt'
endif
