rows_library = static_library('rows', 'check.c', 'names.c', 'tensors.c', include_directories: private_includes)
rows_dep = declare_dependency(link_with: rows_library)
program_deps += rows_dep
