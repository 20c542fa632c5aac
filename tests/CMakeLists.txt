pkg_check_modules(criterion REQUIRED QUIET IMPORTED_TARGET criterion)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
foreach(suite unit sim)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.c)
  add_executable(${suite}_tests ${sources} ${support_sources})
  target_link_libraries(${suite}_tests PRIVATE admin PkgConfig::criterion)
  target_compile_options(${suite}_tests PRIVATE -Wno-missing-prototypes)
endforeach()
