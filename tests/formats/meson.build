check_programs += {'formats': files('test_formats.c')}
