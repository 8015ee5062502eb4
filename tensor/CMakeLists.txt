hivekad_library(tensor
  compression.cpp
  dlpack.cpp
  dtype.cpp
  input_file.cpp
  json_forms.cpp
  model_folder.cpp
  npy.cpp
  read_schema.cpp
  safetensors.cpp
  schema.cpp
  tensor.cpp
  tensor_file.cpp
  tensor_message.cpp
  weight_files.cpp)
target_link_libraries(hivekad_tensor PUBLIC hivekad::core)
hivekad_use_headers(tensor hivekad_deps::dlpack hivekad_deps::protozero nlohmann_json::nlohmann_json)
