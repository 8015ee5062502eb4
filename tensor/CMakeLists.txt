hivekad_library(tensor
  compression.cpp
  dlpack.cpp
  dtype.cpp
  input_file.cpp
  json_forms.cpp
  npy.cpp
  read_schema.cpp
  safetensors.cpp
  schema.cpp
  tensor.cpp
  tensor_message.cpp)
target_link_libraries(hivekad_tensor PUBLIC hivekad::core)
hivekad_use_headers(tensor hivekad_deps::dlpack hivekad_deps::protozero nlohmann_json::nlohmann_json)
