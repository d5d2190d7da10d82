library_sources += files(
  'identity.c',
  'registry.c',
)
