serve_library = static_library(
  'serve',
  'batch_check.c',
  'body.c',
  'execute.c',
  'http.c',
  'linger.c',
  'log.c',
  'loop.c',
  'metrics.c',
  'model.c',
  'pool.c',
  'reply.c',
  'request.c',
  'routes.c',
  'rows.c',
  'server.c',
  'signature.c',
  include_directories: public_includes,
  dependencies: [json_dep, dependency('libmicrohttpd', version: '>= 0.9.75'), dependency('zlib'),
                 dependency('threads')])
serve_dep = declare_dependency(link_with: serve_library, dependencies: json_dep)
program_deps += serve_dep
