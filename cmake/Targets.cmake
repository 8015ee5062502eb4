# How this project's own targets are built.

find_program(HIVEKAD_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND HIVEKAD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, checkouts in different places share their cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      ${HIVEKAD_CCACHE})
endif()

# Most of a file's time goes on the standard library's headers, so the sources that a target has in
# one folder are compiled as one unit. Their file-local names must therefore differ.
function(hivekad_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HIVEKAD_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP folder_${name})
  endforeach()
endfunction()

# With PUBLIC_HEADERS_ONLY, the target sees of our libraries only what an installed tree has.
function(hivekad_configure target)
  if(NOT "PUBLIC_HEADERS_ONLY" IN_LIST ARGN)
    set_target_properties(${target} PROPERTIES HIVEKAD_SEES_PRIVATE_HEADERS ON)
  endif()
  hivekad_group_by_folder(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  # Options structs are meant to be initialized in part, GCC 12 sees overlaps in std::string's
  # concatenation that are not there, and GCC takes the files of a unit for headers.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized -Wno-subobject-linkage>
    $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>
    $<$<BOOL:${HIVEKAD_WERROR}>:-Werror>)
endfunction()

# The include path of the current folder's private headers, for the targets that may see those.
macro(hivekad_private_headers variable)
  set(${variable}
    $<BUILD_INTERFACE:$<$<BOOL:$<TARGET_PROPERTY:HIVEKAD_SEES_PRIVATE_HEADERS>>:${CMAKE_CURRENT_SOURCE_DIR}/src>>)
endmacro()

# The library of the current folder, as hivekad::NAME. Its public headers are in include/hivekad,
# and those that only our own folders share are in src/NAME, beside the sources. A target sees the
# headers of just the folders that it links, so a wrong-way include fails to build.
function(hivekad_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg PUBLIC_HEADERS_ONLY "" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND src/${name}/ OUTPUT_VARIABLE sources)
  add_library(hivekad_${name} STATIC ${sources})
  add_library(hivekad::${name} ALIAS hivekad_${name})
  hivekad_configure(hivekad_${name} ${ARGN})
  hivekad_private_headers(private_headers)
  target_include_directories(hivekad_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    INTERFACE ${private_headers}
    PRIVATE src)
  set_target_properties(hivekad_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY HIVEKAD_LIBRARIES hivekad_${name})
endfunction()

# Dependencies of hivekad::NAME that are only headers, which its installed form does not need.
function(hivekad_use_headers name)
  foreach(dependency IN LISTS ARGN)
    target_link_libraries(hivekad_${name} PRIVATE $<BUILD_INTERFACE:${dependency}>)
  endforeach()
endfunction()
