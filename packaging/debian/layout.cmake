# CPack runs this on the installed tree, to add the service and to follow Debian's layout.

set(root ${CPACK_TEMPORARY_DIRECTORY})
set(share ${root}/usr/share)

file(COPY ${CMAKE_CURRENT_LIST_DIR}/../geminga.service DESTINATION ${root}/lib/systemd/system)
file(COPY ${share}/doc/geminga/geminga.conf DESTINATION ${root}/etc/geminga)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(COPY_FILE ${share}/doc/geminga/NOTICE ${share}/doc/geminga/copyright)
execute_process(COMMAND gzip -9n ${share}/man/man1/geminga.1 COMMAND_ERROR_IS_FATAL ANY)
