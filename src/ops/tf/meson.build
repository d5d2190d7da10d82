library_sources += files(
  'control.c',
  'identity.c',
  'registry.c',
  'strings.c',
  'tables.c',
)
