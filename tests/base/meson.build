check_programs += {'base': files('test_base.c')}
