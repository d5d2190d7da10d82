check_programs += {
  'chooser': files('test_chooser.c'),

  'schedule': files('schedule_checker.c', 'test_schedule.c'),
  'schedule_random': files('schedule_checker.c', 'test_schedule_random.c'),
  'weights': files('test_weights.c'),
}

if have_cuda
  check_programs += {'cuda_libraries': files('cuda/libraries/test_libraries.c')}
endif

subdir('cpu')
subdir('cuda')
