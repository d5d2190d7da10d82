subdir('mxnet')
