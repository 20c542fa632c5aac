# Each library becomes a target with the name of its pkg-config module. All that is missing is named
# at once.

find_package(PkgConfig REQUIRED)
set(missing "")
if(GEMINGA_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

set(modules libuv jansson libisal libprotobuf-c liblz4 libzstd zlib snappy lmdb libpcre2-8 openssl
            cjose apr-util-1 yaml-0.1 libcurl libllhttp libwslay)
foreach(name ${modules})
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name})
  if(${name}_FOUND)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE PkgConfig::${name})
  endif()
endforeach()

# Debian describes wslay by a CMake package.
if(NOT TARGET libwslay)
  find_package(wslay QUIET CONFIG)
  if(TARGET wslay)
    add_library(libwslay INTERFACE)
    target_link_libraries(libwslay INTERFACE wslay)
  endif()
endif()

# Older systems have llhttp only as the C sources that Node.js is built from.
if(NOT TARGET libllhttp)
  find_path(LLHTTP_SOURCES llhttp.c PATH_SUFFIXES share/llhttp)
  find_path(LLHTTP_HEADERS llhttp.h PATH_SUFFIXES share/include/llhttp)
  if(LLHTTP_SOURCES AND LLHTTP_HEADERS)
    add_library(libllhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c
                                 ${LLHTTP_SOURCES}/http.c)
    target_include_directories(libllhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
    target_compile_definitions(libllhttp PUBLIC LLHTTP_STRICT_MODE=1)
  endif()
endif()

foreach(name ${modules})
  if(NOT TARGET ${name})
    list(APPEND missing ${name})
  endif()
endforeach()

# uthash is one header, and has no package description.
find_path(UTHASH_HEADERS uthash.h)
if(NOT UTHASH_HEADERS)
  list(APPEND missing uthash.h)
endif()
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  list(APPEND missing "the program protoc-c")
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Geminga needs the development files of: ${missing}. Libraries go by their "
                      "names in pkg-config. With apt, `./dev dependencies` installs them all.")
endif()
include_directories(SYSTEM ${UTHASH_HEADERS})

# Keeps the headers of a module, and links these libraries in place of its own.
function(link_instead name)
  set_target_properties(${name} PROPERTIES INTERFACE_LINK_LIBRARIES "${ARGN}")
  target_include_directories(${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  target_compile_options(${name} INTERFACE ${${name}_CFLAGS_OTHER})
endfunction()

# Libraries that are seldom called would bring six more, and a third of the time that it takes to
# load the program. So the few functions needed are linked in, where the system has archives.
find_library(APR_UTIL_ARCHIVE libaprutil-1.a HINTS ${apr-util-1_LIBRARY_DIRS})
find_library(APR_ARCHIVE libapr-1.a HINTS ${apr-util-1_LIBRARY_DIRS})
if(APR_UTIL_ARCHIVE AND APR_ARCHIVE AND NOT APPLE)
  link_instead(apr-util-1 ${APR_UTIL_ARCHIVE} ${APR_ARCHIVE} crypt)
endif()
find_library(SNAPPY_ARCHIVE libsnappy.a HINTS ${snappy_LIBRARY_DIRS})
find_library(CXX_ARCHIVE libstdc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
if(SNAPPY_ARCHIVE AND CXX_ARCHIVE AND NOT GEMINGA_SANITIZE)
  link_instead(snappy ${SNAPPY_ARCHIVE} ${CXX_ARCHIVE} -static-libgcc)
endif()
find_library(YAML_ARCHIVE libyaml.a HINTS ${yaml-0.1_LIBRARY_DIRS})
if(YAML_ARCHIVE)
  link_instead(yaml-0.1 ${YAML_ARCHIVE})
endif()

# Only the archive calls the fsync() of base/platform/macos.c, on which durability depends.
if(APPLE)
  find_library(LMDB_ARCHIVE liblmdb.a HINTS ${lmdb_LIBRARY_DIRS} REQUIRED)
  link_instead(lmdb ${LMDB_ARCHIVE})
endif()

if(GEMINGA_STATIC)
  # An archive does not bring what it needs, so that follows it.
  link_instead(libcurl -lcurl ${openssl_STATIC_LDFLAGS})
else()
  # base/libcurl.c loads it when it is first needed.
  link_instead(libcurl ${CMAKE_DL_LIBS})
endif()

# The protocol's structs are generated at build time.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/pulsar.pb-c.c ${generated}/pulsar.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} -I ${PROJECT_SOURCE_DIR}/proto pulsar.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/pulsar.proto)
add_library(pulsar_pb STATIC ${generated}/pulsar.pb-c.c)
target_include_directories(pulsar_pb SYSTEM PUBLIC ${generated})
target_link_libraries(pulsar_pb PUBLIC libprotobuf-c)
