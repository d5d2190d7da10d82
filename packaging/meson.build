install_headers('../include/symgraph/symgraph.h', subdir: 'symgraph')

# Flags are spelled out, since those that Meson derives would name the folder that oneDNN was taken from.
import('pkgconfig').generate(
  name: 'symgraph',
  description: 'Runs exported MXNet and TensorFlow graphs on the CPU or a GPU',
  libraries: ['-L${libdir}', '-lsymgraph'],
  libraries_private: onednn_link_flags + ['-fopenmp', '-pthread', '-lm', '-ldl'],
  requires_private: library_packages)
