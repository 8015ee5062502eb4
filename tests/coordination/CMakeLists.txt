hivekad_test(coordination SOURCES models_test.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(faulty_holder SOURCES faulty_holder.cpp LIBRARIES hivekad::hivekad)
