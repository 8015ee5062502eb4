hivekad_library(storage
  database.cpp
  disk_store.cpp
  folder.cpp
  format.cpp
  frozen_files.cpp
  ledger.cpp
  memory_store.cpp
  monitor.cpp
  pages.cpp
  rocksdb_options.cpp
  row_store.cpp
  salvage.cpp
  salvage_files.cpp
  table.cpp
  tally.cpp)
target_link_libraries(hivekad_storage
  PUBLIC hivekad::dht
  PRIVATE hivekad_deps::rocksdb Threads::Threads)
hivekad_use_headers(storage Boost::headers)
