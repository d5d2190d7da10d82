# A project of someone else's that has symgraph as a subproject. scripts/check-install adds the rest.
project('service', 'c')
executable('embed', 'embed.c', dependencies: dependency('symgraph', fallback: 'symgraph'), install: true,
           install_rpath: '$ORIGIN/../lib')
