library_sources += files(
  'archive.c',
  'file.c',
  'folder.c',
  'libarchive.c',
  'npy.c',
  'npy_strings.c',
  'npz.c',
  'opened.c',
  'params.c',
  'sgm.c',
  'source.c',
  'tensor_file.c',
)
