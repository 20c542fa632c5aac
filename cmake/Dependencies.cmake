# Everything here is a Debian 12 package, and `./dev build` installs it.

find_package(PkgConfig REQUIRED)
foreach(name libuv jansson libisal libprotobuf-c libmurmurhash liblz4 libzstd zlib snappy lmdb
             libpcre2-8 openssl cjose apr-util-1)
  pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET ${name})
endforeach()

# Two libraries that are seldom called would bring six more, and a third of the time that it takes
# to load the program. So the few functions needed are linked in, where the system has archives.
find_library(APR_UTIL_LIBRARY NAMES libaprutil-1.a aprutil-1 HINTS ${apr-util-1_LIBRARY_DIRS} REQUIRED)
find_library(APR_LIBRARY NAMES libapr-1.a apr-1 HINTS ${apr-util-1_LIBRARY_DIRS} REQUIRED)
add_library(apr_util INTERFACE)
target_include_directories(apr_util SYSTEM INTERFACE ${apr-util-1_INCLUDE_DIRS})
target_link_libraries(apr_util INTERFACE ${APR_UTIL_LIBRARY} ${APR_LIBRARY} crypt)

find_library(SNAPPY_ARCHIVE libsnappy.a)
find_library(CXX_ARCHIVE libstdc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
if(SNAPPY_ARCHIVE AND CXX_ARCHIVE AND NOT GEMINGA_SANITIZE)
  set_target_properties(PkgConfig::snappy PROPERTIES INTERFACE_LINK_LIBRARIES
                        "${SNAPPY_ARCHIVE};${CXX_ARCHIVE};-static-libgcc")
endif()

# The protocol's structs, generated at build time.
find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/pulsar.pb-c.c ${generated}/pulsar.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I ${PROJECT_SOURCE_DIR}/proto pulsar.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/pulsar.proto)
add_library(pulsar_pb STATIC ${generated}/pulsar.pb-c.c)
target_include_directories(pulsar_pb SYSTEM PUBLIC ${generated})
target_link_libraries(pulsar_pb PUBLIC PkgConfig::libprotobuf-c)

# llhttp: the system's library if there is one, or else the C sources in Debian 12's node-llhttp.
pkg_check_modules(libllhttp QUIET IMPORTED_TARGET libllhttp)
if(libllhttp_FOUND)
  add_library(llhttp_parser INTERFACE)
  target_link_libraries(llhttp_parser INTERFACE PkgConfig::libllhttp)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(llhttp_parser STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c
                                   ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp_parser SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_definitions(llhttp_parser PUBLIC LLHTTP_STRICT_MODE=1)
endif()

# libyaml is seldom called too, and Debian's wslay has no pkg-config file.
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
find_library(WSLAY_LIBRARY wslay REQUIRED)
