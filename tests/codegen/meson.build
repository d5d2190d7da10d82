check_programs += {
  'schedule': files('schedule_checker.c', 'test_schedule.c'),
  'schedule_random': files('schedule_checker.c', 'test_schedule_random.c'),
  'weights': files('test_weights.c'),
}

subdir('cpu')
subdir('cuda')
