library_sources += files(
  'file.c',
  'npy.c',
  'npz.c',
  'params.c',
  'source.c',
  'tensor_file.c',
)
