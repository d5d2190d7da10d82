test('replacement',
     executable('test_replacement', 'test_replacement.c', dependencies: test_dep, link_args: '-Wl,--wrap=open64'))
