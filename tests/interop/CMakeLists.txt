hivekad_test_program(libp2p_peer SOURCES libp2p_peer.cpp LIBRARIES hivekad::net)
hivekad_test_program(call_peer SOURCES call_peer.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(tensor_peer SOURCES tensor_peer.cpp LIBRARIES hivekad::hivekad)

# The tests find each program through HIVEKAD_<NAME>.
set(programs HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin)
foreach(program IN ITEMS call_peer libp2p_peer tensor_peer dhtnode dhttool)
  string(TOUPPER ${program} name)
  list(APPEND programs HIVEKAD_${name}=$<TARGET_FILE:${program}>)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "interop." name ${name})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${module})
  set_tests_properties(${name} PROPERTIES LABELS peers ENVIRONMENT "${programs}")
endforeach()
