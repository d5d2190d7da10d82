library_sources += files('lowering.c')

subdir('common')
