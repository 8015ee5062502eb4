#include <algorithm>
#include <system_error>

#include <hivekad/schema.hpp>
#include <hivekad/text.hpp>

#include "tensor/dtype.hpp"
#include "tensor/model_files.hpp"
#include "tensor/model_folder.hpp"
#include "tensor/tensor_file.hpp"

namespace hivekad {
namespace tensor {
namespace {

namespace fs = std::filesystem;

Result<FoundTensors> read_path(const fs::path& path, const std::optional<std::string>& variant) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) return read_model_folder(path, variant);
  auto tensors = read_tensor_file(path);
  if (!tensors) return tensors.error();
  if (!variant.value_or("").empty()) {
    return bad_input("a variant chooses among the weights in a folder, and this is a file");
  }
  return FoundTensors{.tensors = std::move(*tensors)};
}

}  // namespace

Result<std::vector<StoredTensor>> locate_tensors(const fs::path& path,
                                                 const std::optional<std::string>& variant) {
  auto found = read_path(path, variant);
  if (found && std::ranges::count(found->tensors, "", &StoredTensor::file) > 0) {
    found = bad_input("not a safetensors file, a sharded model's index, or a model's folder");
  }
  if (!found) return found.error().within(printable(path.string()));
  return std::move(found->tensors);
}

Result<> apply_options(const SchemaOptions& options, std::vector<TensorDescription>& tensors) {
  const auto device = parse_device(options.device.value_or("cpu"));
  if (!device) return device.error();
  for (TensorDescription& description : tensors) {
    if (options.device) description.device = *device;
    if (options.requires_grad && can_require_grad(description.dtype)) {
      description.requires_grad = *options.requires_grad;
    }
  }
  return {};
}

}  // namespace tensor

Result<std::vector<TensorDescription>> read_schema(
    const std::filesystem::path& path, const SchemaOptions& options,
    const std::function<void(std::string_view)>& on_notice) {
  const std::string where = printable(path.string());
  auto found = tensor::read_path(path, options.variant);
  if (!found) return Error{ErrorCode::invalid_argument, found.error().message}.within(where);
  std::vector<TensorDescription> schema;
  for (tensor::StoredTensor& it : found->tensors) schema.push_back(std::move(it.description));
  if (auto applied = tensor::apply_options(options, schema); !applied) return applied.error();
  if (on_notice) {
    for (const std::string& notice : found->notices)
      on_notice(fmt::format("{}: {}", where, notice));
  }
  return schema;
}

}  // namespace hivekad
