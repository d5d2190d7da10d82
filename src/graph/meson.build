library_sources += files(
  'attr_parse.c',
  'draft.c',
  'graph.c',
  'mxnet_json.c',
  'order.c',
  'read.c',
  'select.c',
)
