# The body of the toolchain files that packaging/sysroot writes. They set SYSROOT and PROCESSOR.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${PROCESSOR})
set(triplet ${PROCESSOR}-linux-gnu)
set(libraries ${SYSROOT}/usr/lib/${triplet})

set(CMAKE_C_COMPILER ${triplet}-gcc)
set(CMAKE_SYSROOT ${SYSROOT})
# Debian's cross-compilers would otherwise prefer a C library of their own, which lags behind.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${libraries} -L${libraries} -Wl,-rpath-link,${libraries}")
set(CMAKE_SKIP_RPATH ON)
file(GLOB CMAKE_LIBRARY_PATH ${SYSROOT}/usr/lib/gcc/${triplet}/*)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig:${SYSROOT}/usr/share/pkgconfig)

if(NOT PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${PROCESSOR} -L ${SYSROOT})
endif()
