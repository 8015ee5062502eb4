# The programs, the man pages and shell completion that they generate, and the manual.

install(TARGETS dhtnode dhttool RUNTIME COMPONENT programs)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        TYPE DOC COMPONENT programs)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT programs
  PATTERN CMakeLists.txt EXCLUDE)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "hivekad: no man pages or completion without CMAKE_CROSSCOMPILING_EMULATOR")
  return()
endif()

function(hivekad_generate program kind name destination)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${program}.${kind})
  add_custom_command(OUTPUT ${file}
    COMMAND ${program} --generate ${kind} > ${file}
    DEPENDS ${program}
    VERBATIM)
  set(generated ${generated} ${file} PARENT_SCOPE)
  install(FILES ${file} RENAME ${name} DESTINATION ${destination} COMPONENT programs)
endfunction()

set(share ${CMAKE_INSTALL_DATADIR})
set(generated "")
foreach(program IN ITEMS dhtnode dhttool)
  hivekad_generate(${program} man ${program}.1 ${CMAKE_INSTALL_MANDIR}/man1)
  hivekad_generate(${program} bash ${program} ${share}/bash-completion/completions)
  hivekad_generate(${program} zsh _${program} ${share}/zsh/site-functions)
  hivekad_generate(${program} fish ${program}.fish ${share}/fish/vendor_completions.d)
endforeach()
add_custom_target(hivekad_generated ALL DEPENDS ${generated})
