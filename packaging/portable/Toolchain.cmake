# Builds binaries that need nothing but glibc 2.28. scripts/wheel.sh fills the two folders.
set(toolchain $ENV{HIVEKAD_TOOLCHAIN})
set(archives ${toolchain}/archives)

set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${toolchain})
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local)
set(CMAKE_CXX_FLAGS_INIT
  "-ffunction-sections -fdata-sections -fmacro-prefix-map=${toolchain}/= -DHIVEKAD_CARRIES_OPENSSL")
# The compiler's own specs would make each binary search the toolchain's folder for libraries.
set(link_flags "-specs=${toolchain}/plain.specs -static-libstdc++ -static-libgcc")
string(APPEND link_flags " -Wl,--gc-sections,--as-needed,-z,relro,-z,now")
set(CMAKE_EXE_LINKER_FLAGS_INIT ${link_flags})
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${link_flags})

set(OPENSSL_USE_STATIC_LIBS ON)
set(fmt_DIR ${CMAKE_CURRENT_LIST_DIR} CACHE PATH "")
set(spdlog_DIR ${CMAKE_CURRENT_LIST_DIR} CACHE PATH "")
set(HIVEKAD_rocksdb_LIBRARY ${toolchain}/lib/librocksdb.a CACHE FILEPATH "")
set(HIVEKAD_sodium_LIBRARY ${archives}/lib/libsodium.a CACHE FILEPATH "")
set(HIVEKAD_sodium_INCLUDE_DIR ${archives}/include CACHE PATH "")
# RocksDB was built with these. The store never compresses.
string(JOIN " " CMAKE_CXX_STANDARD_LIBRARIES_INIT
  ${archives}/lib/libsnappy.a ${archives}/lib/liblz4.a
  ${toolchain}/lib/libzstd.a ${toolchain}/lib/libz.a ${toolchain}/lib/libbz2.a -ldl -pthread)
