test('docs', python, args: ['-B', '-m', 'unittest', 'discover', '-s', meson.current_source_dir()],
     env: {'SYMGRAPH_PROGRAM': symgraph_program.full_path()}, depends: symgraph_program, timeout: 300)
