hivekad_library(tensor
  dtype.cpp
  input_file.cpp
  json_forms.cpp
  npy.cpp
  read_schema.cpp
  safetensors.cpp
  schema.cpp)
target_link_libraries(hivekad_tensor
  PUBLIC hivekad::core
  PRIVATE nlohmann_json::nlohmann_json)
