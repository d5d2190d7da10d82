library_sources += files('lowering.c')

subdir('common')
subdir('mxnet')
subdir('tf')
