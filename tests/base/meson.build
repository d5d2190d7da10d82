check_programs += {'base': files('test_base.c'), 'strings': files('test_strings.c')}
check_programs += {'dlpack': files('test_dlpack.c')}
check_programs += {'convert': files('test_convert.c')}
check_programs += {'thread_pool': files('test_thread_pool.c')}
test('replacement',
     executable('test_replacement', 'test_replacement.c', dependencies: test_dep, link_args: '-Wl,--wrap=open64'))
