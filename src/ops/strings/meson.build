library_sources += files(
  'edits.c',
  'fingerprint.c',
  'hashes.c',
  'numbers.c',
  'patterns.c',
  'records.c',
  'split.c',
  'unicode.c',
)

# As an object, the one C++ file leaves the library and all that links it to the C compiler.
re2_includes = dependency('re2').get_variable(pkgconfig: 'includedir')
library_sources += custom_target('regex.o', input: 'regex.cc', output: 'regex.o', depend_files: 'regex.h',
                                 command: [meson.get_compiler('cpp').cmd_array(), '-std=c++17', '-O2', '-fPIC',
                                           '-fvisibility=hidden', '-Wall', '-I' + re2_includes,
                                           '-I' + meson.project_source_root() / 'src', '-c', '@INPUT@', '-o',
                                           '@OUTPUT@'])
library_deps += cc.find_library('stdc++')
package_link_flags += '-lstdc++'
