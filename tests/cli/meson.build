embed = executable('embed', meson.project_source_root() / 'examples/embed.c', dependencies: symgraph_static_dep)

test('cli', python, args: ['-B', '-m', 'unittest', 'discover', '-s', meson.current_source_dir()],
     env: {'SYMGRAPH_PROGRAM': symgraph_program.full_path()}, depends: [symgraph_program, embed], timeout: 600)
