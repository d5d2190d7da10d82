library_sources += files(
  'archive.c',
  'file.c',
  'folder.c',
  'libarchive.c',
  'npy.c',
  'npz.c',
  'opened.c',
  'params.c',
  'sgm.c',
  'source.c',
  'tensor_file.c',
)
