# Finds the system's libraries, and names all that are missing at once. Each row has the name for pkg-config, the
# linker's flag and Debian's package.
libraries_needed = [
  ['icu-uc', '-licuuc', 'libicu-dev'],
  ['libarchive', '-larchive', 'libarchive-dev'],
  ['libcjson', '-lcjson', 'libcjson-dev'],
  ['libjpeg', '-ljpeg', 'libjpeg-dev'],
  ['libpng', '-lpng', 'libpng-dev'],
  ['libwebp', '-lwebp', 'libwebp-dev'],
  ['libwebpdemux', '-lwebpdemux', 'libwebp-dev'],
  ['libxxhash', '-lxxhash', 'libxxhash-dev'],
  ['sleef', '-lsleef', 'libsleef-dev'],
  ['re2', '-lre2', 'libre2-dev'],
  ['zlib', '-lz', 'zlib1g-dev'],
]
package_link_flags = []
missing_packages = []
foreach row : libraries_needed
  found = dependency(row[0], required: false)
  library_deps += found
  package_link_flags += row[1]
  if not found.found() and row[2] not in missing_packages
    missing_packages += row[2]
  endif
endforeach

microhttpd = dependency('libmicrohttpd', version: '>= 0.9.75', required: false)
if not microhttpd.found()
  missing_packages += 'libmicrohttpd-dev'
endif
if not add_languages('cpp', native: false, required: false)
  missing_packages += 'g++'
endif
if get_option('python') and not import('python').find_installation().dependency(required: false).found()
  missing_packages += 'python3-dev'
endif
if missing_packages.length() > 0
  if not find_program('pkg-config', 'pkgconf', required: false).found()
    missing_packages += 'pkg-config'
  endif
  error(packages_advice + ' '.join(missing_packages))
endif
