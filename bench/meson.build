executable('time_inference', 'time_inference.c', dependencies: symgraph_static_dep)
