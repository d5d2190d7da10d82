library_sources += files(
  'budget.c',
  'constants.c',
  'dump.c',
  'host.c',
  'reference.c',
  'schedule.c',
  'schedule/assembly.c',
  'schedule/chains.c',
  'schedule/copies.c',
  'schedule/draft.c',
  'schedule/layout.c',
  'schedule/memory.c',
  'schedule/order.c',
  'schedule/space.c',
  'schedule/steps.c',
  'schedule/storage.c',
  'schedule/views.c',
  'weights.c',
)

subdir('cpu')
subdir('cuda')
