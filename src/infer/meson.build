library_sources += files(
  'complete.c',
  'facts.c',
  'messages.c',
  'relations.c',
  'rules.c',
  'solver.c',
  'values.c',
  'worklist.c',
)
