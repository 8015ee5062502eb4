hivekad_library(tensor
  arithmetic.cpp
  compression.cpp
  dlpack.cpp
  dtype.cpp
  input_file.cpp
  json_forms.cpp
  message_fields.cpp
  model_folder.cpp
  npy.cpp
  quantization.cpp
  read_schema.cpp
  safetensors.cpp
  schema.cpp
  tensor.cpp
  tensor_file.cpp
  tensor_message.cpp
  weight_files.cpp)
target_link_libraries(hivekad_tensor PUBLIC hivekad::core)
hivekad_use_headers(tensor hivekad_deps::dlpack hivekad_deps::protozero nlohmann_json::nlohmann_json)
# At -O2, GCC vectorises no loop of unknown length, and none that compares floats.
set_source_files_properties(
  src/tensor/arithmetic.cpp src/tensor/compression.cpp src/tensor/quantization.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-ffp-contract=off")
