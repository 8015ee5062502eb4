# Each example is built as a user's program would be, and has to print what its page shows.
function(hivekad_example name expected)
  hivekad_test_program(example_${name} SOURCES ${name}.cpp LIBRARIES hivekad::hivekad)
  add_test(NAME example.${name} COMMAND example_${name})
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}$")
endfunction()

hivekad_example(embed "'worker-1' is at \\('step', 120\\)\n'worker-2' is at \\('step', 120\\)\n")
hivekad_example(calls "100\nhandler_failed\n2 frames\n")
hivekad_example(tensors "doubled: 2 4 6 8\nversion 7 of 'weight': 1 2 3 4\n")

# tests/cli runs this one, under the launcher.
hivekad_test_program(example_job SOURCES job.cpp LIBRARIES hivekad::hivekad)
