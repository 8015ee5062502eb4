hivekad_test_program(store_writer SOURCES store_writer.cpp LIBRARIES hivekad::storage)

hivekad_test(storage
  SOURCES
    damage_test.cpp
    disk_test.cpp
    format_test.cpp
    store_test.cpp
  LIBRARIES hivekad::storage hivekad_deps::rocksdb)
add_dependencies(storage_test store_writer)
target_compile_definitions(storage_test PRIVATE HIVEKAD_STORE_WRITER="$<TARGET_FILE:store_writer>")
