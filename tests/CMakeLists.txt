pkg_check_modules(criterion REQUIRED QUIET IMPORTED_TARGET criterion)

set(fixtures FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${sources})
target_link_libraries(test_support PUBLIC admin PkgConfig::criterion)
target_compile_definitions(test_support PUBLIC ${fixtures})

foreach(suite unit sim)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.c)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support)
  target_compile_options(${suite}_tests PRIVATE -Wno-missing-prototypes)
  add_test(NAME ${suite} COMMAND ${suite}_tests --timeout 600)
  # Without abort_on_error, Criterion passes a test that leaks.
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
endforeach()

# The simulator without Criterion, for plain programs. They are built only when asked for.
add_library(plain_sim STATIC EXCLUDE_FROM_ALL support/fixture.c support/folders.c support/peer.c
            support/scaling.c support/sim.c support/sites.c support/world.c)
target_compile_definitions(plain_sim PRIVATE ${fixtures})
target_include_directories(plain_sim BEFORE PUBLIC torture/shim)
target_link_libraries(plain_sim PUBLIC admin)
# clang-tidy makes false findings by chance when it analyses a second command for the same file.
set_target_properties(plain_sim PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB sources CONFIGURE_DEPENDS torture/*.c)
add_executable(torture EXCLUDE_FROM_ALL ${sources})
target_link_libraries(torture PRIVATE plain_sim)
foreach(function log_line memory_release producer_refuse_send checkpoint_new commit_submit_if_due
        db_allocate_ahead db_commit db_space fold holes_punch journal_create journal_settle
        journaling_has_room journaling_limit journaling_place)
  target_link_options(torture PRIVATE LINKER:--wrap=${function})
endforeach()

add_executable(make_fixture EXCLUDE_FROM_ALL fixtures/make.c)
target_link_libraries(make_fixture PRIVATE plain_sim)
