cmake_minimum_required(VERSION 3.22)

file(STRINGS base/version.h version REGEX "define GEMINGA_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(geminga VERSION ${version} LANGUAGES C)

option(GEMINGA_TESTS "Build the Criterion tests" OFF)
option(GEMINGA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GEMINGA_FUZZ "With those and clang, build for libFuzzer" OFF)
option(GEMINGA_RACES "Build with ThreadSanitizer" OFF)
option(GEMINGA_STATIC "Link every library in, from the archives that packaging/archives adds" OFF)

string(TOLOWER "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}" platform)
if(NOT platform MATCHES "^(linux (x86_64|aarch64)|darwin arm64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "Geminga does not support ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}. "
                      "It runs on 64-bit Linux (x86_64 and aarch64), and compiles for macOS on "
                      "Apple silicon.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE GEMINGA_STATIC=$<BOOL:${GEMINGA_STATIC}>)
# Text must compare and hash alike everywhere, and char is unsigned on arm64 Linux.
add_compile_options(-fsigned-char)

if(GEMINGA_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # Clang objects to NULL + 0, which is how an empty slice or array ends, and to the one type that
  # protobuf-c gives all of its init functions.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow,function>)
  if(GEMINGA_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
  endif()
elseif(GEMINGA_RACES)
  add_compile_options(-O1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

include(cmake/Dependencies.cmake)

add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(project_options INTERFACE -Wall -Wextra -Wshadow -Wstrict-prototypes
                                                 -Wmissing-prototypes -Wvla)
# A warning stops a developer, but not a user whose compiler is newer than ours.
if(GEMINGA_TESTS OR "$ENV{GEMINGA_WERROR}")
  target_compile_options(project_options INTERFACE -Werror)
endif()
# Table rows leave their last fields out, which only clang remarks on.
target_compile_options(project_options INTERFACE
                       $<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)

if(APPLE)
  set(other_platform linux)
else()
  set(other_platform macos)
endif()

# One library per layer, from every source in its folder. tests/lint checks the includes.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/platform/${other_platform}\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC project_options ${ARGN})
endfunction()

layer(base libuv jansson libisal openssl libcurl)
layer(proto base pulsar_pb liblz4 libzstd zlib snappy libpcre2-8)
layer(storage base lmdb)
layer(broker storage proto cjose apr-util-1)
layer(admin broker libllhttp libwslay yaml-0.1)

# The console's files become part of the program.
set(web ${PROJECT_SOURCE_DIR}/admin/console/web)
file(GLOB_RECURSE web_files RELATIVE ${web} CONFIGURE_DEPENDS ${web}/*)
list(FILTER web_files INCLUDE REGEX "\\.(html|css|js|svg)$")
list(TRANSFORM web_files PREPEND ${web}/ OUTPUT_VARIABLE web_paths)
add_custom_command(
  OUTPUT ${generated}/console_files.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${web} "-DFILES=${web_files}"
          -DOUTPUT=${generated}/console_files.c -P ${PROJECT_SOURCE_DIR}/cmake/EmbedConsole.cmake
  DEPENDS ${web_paths} cmake/EmbedConsole.cmake
  VERBATIM)
target_sources(admin PRIVATE ${generated}/console_files.c)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(geminga ${cli_sources})
target_link_libraries(geminga PRIVATE admin)
if(GEMINGA_STATIC)
  target_sources(geminga PRIVATE packaging/self_contained.c)
  target_link_options(geminga PRIVATE -static-pie)
endif()

include(cmake/Install.cmake)

if(GEMINGA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
