foreach name : ['maps', 'axes', 'layers', 'convolutions', 'dense', 'backend']
  check_programs += {'cpu_' + name: files('test_' + name + '.c', 'harness.c')}
endforeach
check_programs += {'cpu_threads': files('test_threads.c')}
