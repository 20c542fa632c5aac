# `cmake --install`, of whose files packaging/deb makes the Debian package too.

include(GNUInstallDirs)

install(TARGETS geminga)
install(FILES broker/filter/geminga_entry_filter.h TYPE INCLUDE)
install(FILES LICENSE NOTICE README.md CHANGELOG.md conf/geminga.conf TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# Pulsar's names stay off the PATH, where they would hide Pulsar's own tools.
set(alias_folder ${CMAKE_INSTALL_LIBEXECDIR}/geminga)
file(RELATIVE_PATH alias_target ${CMAKE_INSTALL_FULL_LIBEXECDIR}/geminga
     ${CMAKE_INSTALL_FULL_BINDIR}/geminga)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/aliases)
foreach(name pulsar pulsar-admin pulsar-client pulsar-perf)
  file(CREATE_LINK ${alias_target} ${PROJECT_BINARY_DIR}/aliases/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/aliases/ DESTINATION ${alias_folder})

# Installs what `geminga ARGN` prints, as `path`.
function(install_printed path)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  set(printed ${PROJECT_BINARY_DIR}/printed/${name})
  list(JOIN ARGN " " arguments)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/printed)
  install(CODE "execute_process(COMMAND ${emulator} \"$<TARGET_FILE:geminga>\" ${arguments}
                                OUTPUT_FILE \"${printed}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${printed} DESTINATION ${folder})
endfunction()

install_printed(${CMAKE_INSTALL_MANDIR}/man1/geminga.1 manual)
install_printed(${CMAKE_INSTALL_DATADIR}/bash-completion/completions/geminga completion bash)
install_printed(${CMAKE_INSTALL_DATADIR}/zsh/site-functions/_geminga completion zsh)
