# `cmake --install`, and the Debian package that `./dev package` makes of the same files.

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
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/printed)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:geminga>\" ${arguments}
                                OUTPUT_FILE \"${printed}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${printed} DESTINATION ${folder})
endfunction()

install_printed(${CMAKE_INSTALL_MANDIR}/man1/geminga.1 manual)
install_printed(${CMAKE_INSTALL_DATADIR}/bash-completion/completions/geminga completion bash)
install_printed(${CMAKE_INSTALL_DATADIR}/zsh/site-functions/_geminga completion zsh)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Geminga project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "single-node message broker for Apache Pulsar clients")
set(CPACK_PACKAGE_DESCRIPTION
    "Geminga speaks Pulsar's binary protocol and admin API, so unmodified Pulsar
clients and tools work against it. It includes admin and client commands.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian/layout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcurl is loaded on demand, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, libcurl4")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
