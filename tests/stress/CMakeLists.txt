hivekad_test_program(load SOURCES load.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(member SOURCES member.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(raw_peer SOURCES raw_peer.cpp LIBRARIES hivekad::net hivekad::dht)

add_library(slow_disk MODULE slow_disk.cpp)
hivekad_configure(slow_disk)
set_target_properties(slow_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(name IN ITEMS crashes disks jobs networks pressure stops)
  add_test(NAME stress.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh -m unittest test_${name})
  set_tests_properties(stress.${name} PROPERTIES
    LABELS slow
    ENVIRONMENT HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
