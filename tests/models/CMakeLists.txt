hivekad_test(models
  SOURCES folders_test.cpp manifest_test.cpp names_test.cpp transfer_test.cpp
  LIBRARIES hivekad::hivekad)
hivekad_test_program(faulty_holder SOURCES faulty_holder.cpp LIBRARIES hivekad::hivekad)
