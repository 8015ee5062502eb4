set(environment HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin PYTHONDONTWRITEBYTECODE=1
  HIVEKAD_CALL_PEER=$<TARGET_FILE:call_peer>
  HIVEKAD_FAULTY_HOLDER=$<TARGET_FILE:faulty_holder>)

foreach(name IN ITEMS admin backups call config coordination daemon fixtures hivemind_flags
    inspect limits logs models monitoring offline private raw remove run run_attempts run_hosts
    run_output several_nodes signed subkeys swarm tool_config)
  add_test(NAME cli.${name}
    COMMAND Python3::Interpreter -m unittest test_${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(cli.monitoring PROPERTIES LABELS slow)

add_test(NAME cli.demo COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo.sh)
set_tests_properties(cli.demo PROPERTIES ENVIRONMENT "${environment}")
