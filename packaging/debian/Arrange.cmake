# CPack runs this on the staged files, to put them as Debian has them.

set(share ${CPACK_TEMPORARY_DIRECTORY}/node/usr/share)
if(EXISTS ${share}/man)
  file(GLOB pages ${share}/man/man1/*.1)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
