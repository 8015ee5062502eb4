# Not RocksDB's CMake package, which asks for the headers of every compressor it was built with.
find_path(HIVEKAD_ROCKSDB_INCLUDE_DIR rocksdb/db.h REQUIRED)
find_library(HIVEKAD_ROCKSDB rocksdb REQUIRED)

hivekad_library(storage
  disk_store.cpp
  folder.cpp
  format.cpp
  ledger.cpp
  memory_store.cpp
  row_store.cpp
  table.cpp)
target_include_directories(hivekad_storage SYSTEM PRIVATE ${HIVEKAD_ROCKSDB_INCLUDE_DIR})
target_link_libraries(hivekad_storage
  PUBLIC hivekad::dht
  PRIVATE ${HIVEKAD_ROCKSDB} Threads::Threads)
