# Plain C helpers that both the library and the program need. They use nothing else of the project.
common_sources = files('download.c', 'nearest.c', 'replacement.c', 'scratch.c')
library_sources += common_sources
