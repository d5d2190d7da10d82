predict_program = executable('predict', 'predict.c', dependencies: [symgraph_predict_dep, dependency('threads')])
test('predict', python, args: [files('compare.py'), '--ours', predict_program, predict_library], timeout: 300)
test('predict_mxnet', mxnet_python, args: [files('compare.py'), '--mxnet', cc.cmd_array()], suite: 'mxnet',
     timeout: 300)

test_predict = executable('test_predict', 'test_predict.c',
                          dependencies: [test_main_dep, symgraph_predict_dep, symgraph_dep, threaded_dep])
test('predict_differences', test_predict, suite: 'threads', timeout: 300)
