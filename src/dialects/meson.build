subdir('mxnet')
subdir('tensorflow')
