# What gets installed, as the components `development` and `programs`. docs/install.md lists it.
include(GNUInstallDirs)

include(Library.cmake)
if(HIVEKAD_PROGRAMS)
  include(Programs.cmake)
  # CPack writes its settings into the top of the build, which may be another project's.
  if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(debian)
  endif()
endif()
