library_sources += files('lowering.c')

subdir('mxnet')
subdir('tf')
