#include "tensor/json_forms.hpp"

#include <iconv.h>

#include <hivekad/text.hpp>

#include "tensor/dtype.hpp"
#include "tensor/json.hpp"

namespace hivekad::tensor {
namespace {

/// The text in UTF-8, without a byte-order mark. JSON starts with ASCII, so UTF-16 shows in its
/// first two bytes. Conversion stops at bytes that are no UTF-16, and parsing then fails.
std::string as_utf8(std::string_view text) {
  const bool big = text.starts_with("\xfe\xff") || text.starts_with('\0');
  const bool little = text.starts_with("\xff\xfe") || (text.size() > 1 && text[1] == '\0');
  if (!big && !little) return std::string(without_byte_order_mark(text));
  std::string utf8(2 * text.size(), '\0');
  char* from = const_cast<char*>(text.data());
  char* to = utf8.data();
  std::size_t unread = text.size();
  std::size_t room = utf8.size();
  iconv_t converter = iconv_open("UTF-8", big ? "UTF-16BE" : "UTF-16LE");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  return std::string(without_byte_order_mark({utf8.data(), to}));
}

Result<> set_field(TensorDescription& tensor, const std::string& field, const Json& value) {
  if (field == "requires_grad" || field == "pin_memory") {
    if (!value.is_boolean()) return bad_input("'{}' must be true or false", field);
    (field == "pin_memory" ? tensor.pin_memory : tensor.requires_grad) = value.get<bool>();
    return {};
  }
  // A misspelled field must not pass, since the hash would be wrong with no sign of it.
  if (field != "dtype" && field != "device" && field != "name") {
    return bad_input(
        "unknown field '{}'; the fields are shape, dtype, device, requires_grad, pin_memory and "
        "name",
        printable(field, 40));
  }
  const auto* text = value.get_ptr<const std::string*>();
  if (!text) return bad_input("'{}' must be text", field);
  if (field == "dtype") {
    const auto dtype = parse_dtype(*text);
    if (!dtype) return dtype.error();
    tensor.dtype = *dtype;
  } else if (field == "device") {
    const auto device = parse_device(*text);
    if (!device) return device.error();
    tensor.device = *device;
  } else {
    tensor.name = *text;
  }
  return {};
}

Result<TensorDescription> describe_item(const Json& item) {
  if (!item.is_object()) {
    return bad_input(R"(expected an object such as {{"shape": [2, 3], "dtype": "float32"}})");
  }
  TensorDescription tensor;
  for (const auto& [field, value] : item.get_ref<const Json::object_t&>()) {
    if (field == "shape" || (value.is_null() && field != "dtype")) continue;
    if (auto set = set_field(tensor, field, value); !set) return set.error();
  }
  auto shape = sizes_in(item, "shape");
  if (!shape) return bad_input("'shape' must be a list of whole numbers from 0 up");
  tensor.shape = std::move(*shape);
  if (!item.contains("dtype")) return bad_input("'dtype' is missing");
  if (auto bytes = byte_size(tensor); !bytes) return bytes.error();
  if (tensor.requires_grad && !can_require_grad(tensor.dtype)) {
    return bad_input("a tensor of {} cannot require a gradient", to_string(tensor.dtype));
  }
  return tensor;
}

Result<JsonForm> read_list(const Json& list) {
  std::vector<TensorDescription> tensors;
  for (const Json& item : list) {
    auto tensor = describe_item(item);
    if (!tensor) return tensor.error().within(fmt::format("tensor {}", tensors.size() + 1));
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

Result<JsonForm> read_weight_map(const Json& map) {
  if (!map.is_object() || map.empty()) return bad_input("'weight_map' names no tensors");
  WeightMap shards;
  for (const auto& [name, shard] : map.get_ref<const Json::object_t&>()) {
    if (!shard.is_string()) {
      return bad_input("'weight_map' names no file for tensor '{}'", printable(name, 200));
    }
    shards[name] = shard.get<std::string>();
  }
  return shards;
}

Result<Json> read_json(InputFile& file) {
  const auto text = file.read_header(0, file.size());
  if (!text) return text.error();
  return parse_json(as_utf8(*text));
}

}  // namespace

bool looks_like_json(std::string_view head) {
  return trim(as_utf8(head)).find_first_of("[{") == 0;
}

Result<JsonForm> read_json_form(InputFile& file) {
  auto json = read_json(file);
  if (!json) return json.error();
  if (json->contains("weight_map")) return read_weight_map(json->at("weight_map"));

  Json list = std::move(json->contains("tensors") ? json->at("tensors") : *json);
  if (list.is_array()) return read_list(list);
  if (!list.contains("shape")) {
    return bad_input("the JSON is neither a list of tensors nor an index with a 'weight_map'");
  }
  // PowerShell writes a list of one as its item.
  Json one = Json::array();
  one.push_back(std::move(list));
  return read_list(one);
}

Result<std::vector<std::string>> read_pipeline_components(InputFile& file) {
  const auto json = read_json(file);
  if (!json) return json.error();
  if (!json->is_object()) return bad_input("the JSON is not an object");
  std::vector<std::string> names;
  for (const auto& [name, value] : json->get_ref<const Json::object_t&>()) {
    // A component is [library, class], or [null, null] if it is unset. The rest are settings.
    if (name.starts_with('_') || !value.is_array() || value.empty() || !value[0].is_string())
      continue;
    // The name becomes a subfolder, and a prefix that keeps the components' tensors apart.
    if (name.find_first_of("./") != name.npos) {
      return bad_input("a component's name cannot have a dot or a slash: '{}'",
                       printable(name, 200));
    }
    names.push_back(name);
  }
  return names;
}

}  // namespace hivekad::tensor
