# conda-forge has no static fmt, so we use it as headers.
if(NOT TARGET fmt::fmt)
  find_path(HIVEKAD_fmt_INCLUDE_DIR fmt/format.h REQUIRED)
  add_library(fmt::fmt INTERFACE IMPORTED)
  target_include_directories(fmt::fmt INTERFACE ${HIVEKAD_fmt_INCLUDE_DIR})
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
endif()
