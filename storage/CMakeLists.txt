hivekad_library(storage
  disk_store.cpp
  folder.cpp
  format.cpp
  ledger.cpp
  memory_store.cpp
  rocksdb_options.cpp
  row_store.cpp
  table.cpp)
target_link_libraries(hivekad_storage
  PUBLIC hivekad::dht
  PRIVATE hivekad_deps::rocksdb Threads::Threads)
