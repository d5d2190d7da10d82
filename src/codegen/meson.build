library_sources += files(
  'budget.c',
  'chooser.c',
  'constants.c',
  'dump.c',
  'host.c',
  'reference.c',
  'tuning.c',
  'weights.c',
  'schedule/assembly.c',
  'schedule/chains.c',
  'schedule/copies.c',
  'schedule/layout.c',
  'schedule/memory.c',
  'schedule/order.c',
  'schedule/schedule.c',
  'schedule/scheduler.c',
  'schedule/slots.c',
  'schedule/space.c',
  'schedule/steps.c',
  'schedule/storage.c',
  'schedule/views.c',
)

subdir('cpu')
subdir('cuda')
