rows_library = static_library('rows', 'check.c', 'tensors.c', include_directories: public_includes, dependencies: json_dep)
rows_dep = declare_dependency(link_with: rows_library, dependencies: json_dep)
program_deps += rows_dep
