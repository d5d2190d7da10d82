json_library = static_library('json', 'buffer.c', 'names.c', 'number.c', 'reader.c', 'tensor.c', 'writer.c',
                              include_directories: [public_includes, include_directories('..')])
json_dep = declare_dependency(link_with: json_library, include_directories: include_directories('..'))
