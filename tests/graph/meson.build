check_programs += {'attr': files('test_attr.c'), 'graph': files('test_graph.c')}
