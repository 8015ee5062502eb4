# The libraries that we link without a CMake package. The installed package reads this file too.
# It leaves the names of those that it cannot find in hivekad_missing.

function(hivekad_find_library name header)
  find_path(HIVEKAD_${name}_INCLUDE_DIR ${header})
  find_library(HIVEKAD_${name}_LIBRARY ${name})
  if(NOT HIVEKAD_${name}_INCLUDE_DIR OR NOT HIVEKAD_${name}_LIBRARY)
    string(STRIP "${hivekad_missing} lib${name}" missing)
    set(hivekad_missing ${missing} PARENT_SCOPE)
  elseif(NOT TARGET hivekad_deps::${name})
    add_library(hivekad_deps::${name} UNKNOWN IMPORTED)
    set_target_properties(hivekad_deps::${name} PROPERTIES
      IMPORTED_LOCATION ${HIVEKAD_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${HIVEKAD_${name}_INCLUDE_DIR})
  endif()
endfunction()

set(hivekad_missing "")
hivekad_find_library(sodium sodium.h)
# RocksDB has a package, but that asks for the headers of every compressor it was built with.
hivekad_find_library(rocksdb rocksdb/db.h)
