# The archives, the public headers, and the files by which CMake and pkg-config find them.
include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY HIVEKAD_LIBRARIES)
install(TARGETS ${libraries} hivekad_all EXPORT hivekad
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(library IN LISTS libraries ITEMS hivekad_all)
  get_target_property(folder ${library} SOURCE_DIR)
  if(EXISTS ${folder}/include)
    install(DIRECTORY ${folder}/include/ TYPE INCLUDE COMPONENT development)
  endif()
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hivekad)
# What is written against one release works with all later ones.
write_basic_package_version_file(hivekad-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT hivekad NAMESPACE hivekad:: FILE hivekad-targets.cmake
  DESTINATION ${package_dir} COMPONENT development)
install(FILES
  hivekad-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/hivekad-config-version.cmake
  ${PROJECT_SOURCE_DIR}/cmake/PlainLibraries.cmake
  DESTINATION ${package_dir} COMPONENT development)

# The paths start at the .pc file itself, so that the tree can be moved.
file(RELATIVE_PATH pc_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# A linker wants each archive before those that it uses.
list(REVERSE libraries)
list(JOIN libraries " -l" pc_libraries)
configure_file(hivekad.pc.in hivekad.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hivekad.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
