# Everything comes from the system. scripts/lib/common.sh lists the Debian packages.

find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/PlainLibraries.cmake)
if(hivekad_missing)
  message(FATAL_ERROR "hivekad needs the development files of: ${hivekad_missing}")
endif()

# msgpack-c's CMake package has had several names, and protozero has none. All three are only headers.
function(hivekad_find_headers name header)
  find_path(HIVEKAD_${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(hivekad_deps::${name} INTERFACE IMPORTED)
  target_include_directories(hivekad_deps::${name} INTERFACE ${HIVEKAD_${name}_INCLUDE_DIR})
endfunction()
hivekad_find_headers(dlpack dlpack/dlpack.h)
hivekad_find_headers(msgpack msgpack.hpp)
hivekad_find_headers(protozero protozero/pbf_reader.hpp)
target_compile_definitions(hivekad_deps::msgpack INTERFACE MSGPACK_NO_BOOST)
