check_programs += {
  'archives': files('../support/models.c', 'test_archives.c'),
  'made_up_values': files('../support/models.c', 'test_random.c'),
  'model': files('../support/models.c', 'test_model.c'),
}

# From the sources in Debian's package `locales`, so that none has to be installed system-wide.
localedef = find_program('localedef', required: false)
if localedef.found() and fs.exists('/usr/share/i18n/locales/ps_AF')
  locales = []
  foreach name : ['de_DE', 'ps_AF']
    locales += custom_target(output: name + '.UTF-8', command: [localedef, '-i', name, '-f', 'UTF-8', '@OUTPUT@'])
  endforeach
  test('locale',
       executable('test_locale', '../support/models.c', 'test_locale.c', dependencies: test_dep,
                  c_args: '-DLOCALE_FOLDER="@0@"'.format(meson.current_build_dir())),
       depends: locales)
endif
test('graph_limits', executable('test_graph_limits', 'test_graph_limits.c', dependencies: test_dep), suite: 'slow',
     timeout: 600)
