check_programs += {
  'compiled': files('../support/models.c', 'test_compiled.c'),
  'cores': files('test_cores.c'),
  'hash_map': files('test_hash_map.c'),
  'originals': files('../support/models.c', 'test_originals.c'),
  'plan_cache': files('test_plan_cache.c'),
  'precision': files('../support/models.c', 'test_precision.c'),
  'stages': files('../support/models.c', 'test_stages.c'),
}

test_session = executable('test_session', '../support/models.c', 'test_session.c', dependencies: test_dep)
test('session', test_session, suite: 'threads', timeout: 600)
test_tables = executable('test_tables', '../support/models.c', 'test_tables.c', dependencies: test_dep)
test('tables', test_tables, suite: 'threads', timeout: 600)
test_state = executable('test_state', '../support/models.c', 'test_state.c', dependencies: test_dep)
test('state', test_state, timeout: 600)
test_loops = executable('test_loops', '../support/models.c', 'test_loops.c', dependencies: test_dep)
test('loops', test_loops, timeout: 600)
cuda_runs += {'session': [test_session], 'tables': [test_tables], 'state': [test_state], 'loops': [test_loops]}

test('allocation',
     executable('test_allocation', '../support/models.c', 'test_allocation.c', dependencies: test_dep,
                link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc'),
     timeout: 600)
