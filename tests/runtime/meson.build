check_programs += {
  'archives': files('models.c', 'test_archives.c'),
  'compiled': files('models.c', 'test_compiled.c'),
  'cores': files('test_cores.c'),
  'hash_map': files('test_hash_map.c'),
  'made_up_values': files('models.c', 'test_random.c'),
  'model': files('models.c', 'test_model.c'),
  'plan_cache': files('test_plan_cache.c'),
  'precision': files('models.c', 'test_precision.c'),
  'stages': files('models.c', 'test_stages.c'),
}

test_session = executable('test_session', 'models.c', 'test_session.c', dependencies: test_dep)
test('session', test_session, suite: 'threads', timeout: 600)
test_tables = executable('test_tables', 'models.c', 'test_tables.c', dependencies: test_dep)
test('tables', test_tables, suite: 'threads', timeout: 600)
cuda_runs += {'session': [test_session], 'tables': [test_tables]}

test('allocation',
     executable('test_allocation', 'models.c', 'test_allocation.c', dependencies: test_dep,
                link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc'),
     timeout: 600)

# From the sources in Debian's package `locales`, so that none has to be installed system-wide.
localedef = find_program('localedef', required: false)
if localedef.found() and fs.exists('/usr/share/i18n/locales/ps_AF')
  locales = []
  foreach name : ['de_DE', 'ps_AF']
    locales += custom_target(output: name + '.UTF-8', command: [localedef, '-i', name, '-f', 'UTF-8', '@OUTPUT@'])
  endforeach
  test('locale',
       executable('test_locale', 'models.c', 'test_locale.c', dependencies: test_dep,
                  c_args: '-DLOCALE_FOLDER="@0@"'.format(meson.current_build_dir())),
       depends: locales)
endif
test('graph_limits', executable('test_graph_limits', 'test_graph_limits.c', dependencies: test_dep), suite: 'slow',
     timeout: 600)
