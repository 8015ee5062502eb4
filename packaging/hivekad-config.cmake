# find_package(hivekad) gives hivekad::hivekad. The archives are static, so it finds what they link.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(OpenSSL 3 COMPONENTS Crypto)
find_dependency(fmt)

include("${CMAKE_CURRENT_LIST_DIR}/PlainLibraries.cmake")
if(hivekad_missing)
  set(hivekad_FOUND FALSE)
  set(hivekad_NOT_FOUND_MESSAGE "hivekad needs the development files of: ${hivekad_missing}")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/hivekad-targets.cmake")
